"""Validation scores after each epoch, over epochs and over seconds of training."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Literal

import pandas as pd

from recsys.algorithms import Epoch
from recsys.data.preparing import Fold
from recsys.errors import RecsysError
from recsys.evaluation.names import ERRORS, label
from recsys.evaluation.protocol import evaluate
from recsys.training import recommender, train
from recsys_flows.outcome import Result
from recsys_flows.report import charts
from recsys_flows.report.charts import Axis
from recsys_flows.report.evidence import MOST_LINES, Evidence, part_of
from recsys_flows.report.parts import Figure, Section, Table

_EARLY_EPOCHS = 30
"""Each of these is scored. Later, the gaps widen."""


def analyse(evidence: Evidence) -> Section:
    learners = [r for r in evidence.scored if r.role != "floor" and len(r.losses) > 1]
    if not learners:
        raise RecsysError("No model of the run trains in epochs, as sgd, als and ials do.")
    fold = evidence.fold()
    curves = [(result, _curve(evidence, result, fold)) for result in learners[:MOST_LINES]]
    about = (
        "Each model is fitted again without the validation part, and scored on it as it learns. "
        f"The seconds leave that scoring out.{part_of(len(curves), len(learners))}"
    )
    lowest = pd.DataFrame([_summary(result, curve) for result, curve in curves])
    epochs = {name: ".0f" for name in lowest if "epoch" in name.lower()}
    table = Table("learning-curves", "", lowest, formats=epochs)
    return Section("Learning curves", [*_figures(evidence, curves), table], [about])


def _curve(evidence: Evidence, result: Result, fold: Fold) -> pd.DataFrame:
    algorithm, context = evidence.algorithm(result), evidence.context()
    rates = algorithm.predicts_ratings(fold.fit)
    metrics = ERRORS[::-1] if rates else [evidence.spec.ranking_metric]
    only: Literal["ratings", "ranking"] = "ratings" if rates else "ranking"
    rows: list[dict[str, float]] = []
    # The matrices are shared, so their cost must not fall on whichever model comes first.
    _ = fold.fit.by_user, fold.fit.by_item
    started = perf_counter()

    def on_epoch(epoch: Epoch) -> None:
        nonlocal started
        paused, last = perf_counter(), rows[-1]["epoch"] if rows else 0
        if epoch.number >= min(last + 1 + last // _EARLY_EPOCHS, epoch.total):
            model = recommender(algorithm, epoch.scorer(), fold.fit, context)
            scores = evaluate(model, fold.validation, evidence.spec.k, only).metrics
            progress = {"epoch": epoch.number, "seconds": paused - started}
            rows.append(
                progress | {metric: scores[metric] for metric in metrics if metric in scores}
            )
        started += perf_counter() - paused

    train(algorithm, fold.fit, replace(context, on_epoch=on_epoch))
    return pd.DataFrame(rows)


def _figures(evidence: Evidence, curves: list[tuple[Result, pd.DataFrame]]) -> Iterator[Figure]:
    axes = {"epoch": Axis("Epoch", log=True, whole=True), "seconds": Axis("Seconds", log=True)}
    for metric in dict.fromkeys(name for _, curve in curves for name in curve if name not in axes):
        for clock, axis in axes.items():
            series = [
                evidence.curve(result, zip(curve[clock], curve[metric], strict=True))
                for result, curve in curves
                if metric in curve
            ]
            svg = charts.lines(f"Validation {label(metric)} by {clock}", series, axis, Axis())
            yield Figure(f"learning-{metric}-by-{clock}", svg)


def _summary(result: Result, curve: pd.DataFrame) -> dict[str, str | float]:
    row: dict[str, str | float] = {"Model": result.label, "Epochs": curve["epoch"].iloc[-1]}
    for metric in curve.columns[2:]:
        best = curve[metric].idxmin() if metric in ERRORS else curve[metric].idxmax()
        row[f"Last {label(metric)}"] = curve[metric].iloc[-1]
        row[f"Best {label(metric)}"] = curve[metric][best]
        row[f"Epoch of best {label(metric)}"] = curve["epoch"][best]
    return row
