"""What the fits left behind: losses, tuning trials and singular values."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from recsys.evaluation.names import label, sign
from recsys_flows.outcome import Result
from recsys_flows.report import charts
from recsys_flows.report.charts import Axis
from recsys_flows.report.evidence import MOST_LINES, Evidence, part_of
from recsys_flows.report.parts import Figure, Section

_FEW_EPOCHS = 40
_MOST_POINTS = 200


def section(evidence: Evidence) -> Section:
    figures = [*_losses(evidence), *_tuning(evidence), *_energy(evidence)]
    first = ["These are the first fold's fits."] if figures and len(evidence.folds) > 1 else []
    return Section("Training", figures, first)


def _losses(evidence: Evidence) -> Iterator[Figure]:
    def learns(result: Result) -> bool:
        return result.role != "floor" and len(result.losses) > 1 and result.losses[0] > 0

    learners = list(filter(learns, evidence.scored))
    shown = learners
    if len(learners) > MOST_LINES:
        shown = list(filter(learns, evidence.leaders()))[:MOST_LINES]
    if series := [evidence.curve(r, _numbered(np.divide(r.losses, r.losses[0]))) for r in shown]:
        epochs = Axis("Epoch", log=max(len(r.losses) for r in shown) > _FEW_EPOCHS, whole=True)
        svg = charts.lines("Training loss", series, epochs, Axis(percent=True))
        caption = "Each model's own objective, as a share of its first epoch's."
        yield Figure("training-loss", svg, caption + part_of(len(shown), len(learners)))


def _tuning(evidence: Evidence) -> Iterator[Figure]:
    fits = [(result, evidence.fit(result)) for result in evidence.scored if evidence.spec.tune]
    for metric in dict.fromkeys(fit.tuned_for for _, fit in fits):
        series = []
        for result, fit in fits:
            trials = enumerate(fit.trials, start=1)
            values = {
                n: t.value for n, t in trials if t.state == "complete" and t.value is not None
            }
            if fit.tuned_for == metric and len(values) > 1:
                best = accumulate(values.values(), max if sign(metric) > 0 else min)
                series.append(evidence.curve(result, zip(values, best, strict=True)))
        if shown := series[:MOST_LINES]:
            title = f"Tuning: the best {label(metric)} so far"
            svg = charts.lines(title, shown, Axis("Trial", whole=True), Axis())
            caption = f"On the validation part.{part_of(len(shown), len(series))}"
            yield Figure(f"tuning-{metric}", svg, caption)


def _energy(evidence: Evidence) -> Iterator[Figure]:
    """Ranks of one matrix share a spectrum, so the highest rank draws it."""
    highest: dict[str, Result] = {}
    for result in evidence.scored:
        if result.facts.get("total_energy") and result.facts["rank"] > 1:
            matrix = f"{result.params['normalise']}, {result.params['impute']}"
            highest[matrix] = max(
                highest.get(matrix, result), result, key=lambda r: r.facts["rank"]
            )
    series = []
    for matrix, result in sorted(highest.items(), key=lambda x: -x[1].facts["rank"])[:MOST_LINES]:
        kept = np.cumsum(np.square(result.facts["singular_values"])) / result.facts["total_energy"]
        line = evidence.curve(result, _numbered(kept))
        series.append(line._replace(label=matrix) if len(highest) > 1 else line)
    if series:
        up = Axis(percent=True)
        svg = charts.lines("Energy kept by the SVD", series, Axis("Rank", whole=True), up)
        caption = "The share of the filled matrix's sum of squares that each rank keeps."
        if len(highest) > 1:
            caption += " A line for each normalisation and imputation."
        yield Figure("energy", svg, caption + part_of(len(series), len(highest), "lines"))


def _numbered(values: np.ndarray) -> list[tuple[int, float]]:
    """Counted from 1, and thinned where a chart could not show them all."""
    places = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int))
    return list(zip((places + 1).tolist(), values[places].tolist(), strict=True))
