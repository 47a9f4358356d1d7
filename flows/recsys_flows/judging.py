"""From scores to an outcome: validation chooses, and the test part gives the evidence."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

import pandas as pd

from recsys.data.preparing import Prepared
from recsys.evaluation.comparison import Estimate, versus
from recsys.evaluation.names import ERRORS, RANKING, at
from recsys_flows.outcome import Outcome, Result, Use, by_validation
from recsys_flows.spec import ExperimentSpec


def over_folds(folds: Sequence[Mapping[str, float]], prefix: str = "") -> dict[str, float]:
    """Each metric's mean and, with several folds, its standard deviation."""
    summary = {}
    for name in dict.fromkeys(name for fold in folds for name in fold):
        values = [fold[name] for fold in folds if name in fold]
        # Validation keeps to the overall figures; breakdowns are of the test part.
        if "/" not in name or not prefix:
            summary[prefix + name] = fmean(values)
        if len(values) > 1 and "/" not in name and not prefix:
            summary[f"{name}_std"] = stdev(values)
    return summary


def intervals(
    per_user: pd.DataFrame, metrics: Mapping[str, float], k: int
) -> dict[str, tuple[float, float]]:
    found = {}
    for name in (*(at(metric, k) for metric in RANKING), *ERRORS):
        if name in metrics and (margin := Estimate.of(per_user, name).margin()) is not None:
            highest = float("inf") if name in ERRORS else 1.0
            found[name] = max(metrics[name] - margin, 0.0), min(metrics[name] + margin, highest)
    return found


def judge(
    spec: ExperimentSpec,
    run_id: str,
    prepared: Prepared,
    results: Sequence[Result],
    per_user: Mapping[str, pd.DataFrame],
    left_out: dict[str, str],
) -> Outcome:
    main: dict[Use, str] = {"ranker": spec.ranking_metric, "predictor": spec.rating_metric}
    best: dict[Use, str] = {}
    for use, metric in main.items():
        if ranked := by_validation(results, metric):
            best[use] = ranked[0].label
            _place(ranked, metric, per_user)
    ordered = {result.label: result for result in by_validation(results, spec.objective)}
    winner = next(iter(ordered), None)
    for result in (*by_validation(results, spec.ranking_metric), *results):
        ordered.setdefault(result.label, result)
    return Outcome(
        run_id=run_id,
        name=spec.name,
        objective=spec.objective,
        winner=winner,
        best=best,
        main_metrics={use: main[use] for use in best},
        split=prepared.split_name,
        split_fingerprint=prepared.fingerprint,
        notes=prepared.notes,
        left_out=left_out,
        results=list(ordered.values()),
    )


def _place(ranked: Sequence[Result], metric: str, per_user: Mapping[str, pd.DataFrame]) -> None:
    chosen, *others = ranked
    chosen.standing[metric] = "best"
    if metric not in chosen.metrics:
        return
    estimates = {result.label: Estimate.of(per_user[result.label], metric) for result in ranked}
    verdicts = versus(estimates.pop(chosen.label), estimates)
    for result in others:
        result.standing[metric], result.p_values[metric] = verdicts[result.label]
