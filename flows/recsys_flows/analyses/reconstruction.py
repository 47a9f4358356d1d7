"""Each factor model's error on the ratings that it was fitted on, beside its held-out error."""

from collections.abc import Iterator

import pandas as pd

from recsys.algorithms.approximation import reconstruction_errors
from recsys.errors import RecsysError
from recsys.scorers.factors import Factors
from recsys_flows.judging import over_folds
from recsys_flows.outcome import Result
from recsys_flows.report import charts
from recsys_flows.report.charts import Axis
from recsys_flows.report.evidence import Evidence, part_of
from recsys_flows.report.parts import Figure, Section, Table
from recsys_flows.report.sections import sweeps

_TRAINING = "reconstruction_error"
_MOST_FAMILIES = 3
_ABOUT = (
    "Reconstruction error is the root mean square error on the training ratings, which more "
    "factors can bring to zero. Column-mean error compares only each item's mean score with its "
    "mean in the zero-filled matrix. Only the held-out RMSE says how well a model predicts."
)

Errors = dict[str, dict[str, float]]


def analyse(evidence: Evidence) -> Section:
    raters = evidence.ranked(evidence.spec.rating_metric)
    errors = {r.label: found for r in raters if (found := _errors(evidence, r))}
    if not (results := [result for result in raters if result.label in errors]):
        raise RecsysError("The run has no factor model that predicts ratings.")
    frame = pd.DataFrame(
        {
            "Model": list(errors),
            "Held-out RMSE": [result.metrics["rmse"] for result in results],
            "Reconstruction error": [its[_TRAINING] for its in errors.values()],
            "Column-mean error": [its["column_mean_error"] for its in errors.values()],
        }
    )
    figures = [_against_each_other(evidence, results, errors), *_by_rank(evidence, results, errors)]
    parts: list[Figure | Table] = [*figures, Table("reconstruction", "", frame)]
    return Section("Reconstruction and held-out error", parts, [_ABOUT], errors)


def _errors(evidence: Evidence, result: Result) -> dict[str, float]:
    folds = []
    for number in evidence.folds:
        model = evidence.model(result, number)
        if not isinstance(model.scorer, Factors):
            return {}
        folds.append(reconstruction_errors(model.scorer, model.seen))
        del model
    return over_folds(folds)


def _against_each_other(evidence: Evidence, results: list[Result], errors: Errors) -> Figure:
    places = {r.label: (errors[r.label][_TRAINING], r.metrics["rmse"]) for r in results}
    points = evidence.points(evidence.spec.rating_metric, places)
    title, across = "Held-out RMSE against reconstruction error", Axis("Reconstruction error")
    caption = "Further left repeats the training ratings better; lower predicts new ones better."
    return Figure("reconstruction", charts.scatter(title, points, across, Axis()), caption)


def _by_rank(evidence: Evidence, results: list[Result], errors: Errors) -> Iterator[Figure]:
    found = sweeps.families(results, "factors")
    series = []
    for name, family in list(found.items())[:_MOST_FAMILIES]:
        held_out = sweeps.along(evidence, name, family, "factors", lambda r: r.metrics["rmse"])
        training = sweeps.along(
            evidence, f"{name}, training", family, "factors", lambda r: errors[r.label][_TRAINING]
        )
        series += [held_out, training._replace(dashed=True)]
    if series:
        svg = charts.lines(
            "Both errors by factors", series, sweeps.axis_of("factors", series), Axis()
        )
        caption = "Solid lines are held-out RMSE, and dashed ones reconstruction error."
        shown = part_of(len(series) // 2, len(found), "pairs")
        yield Figure("reconstruction-by-factors", svg, caption + shown)
