"""Every accuracy metric side by side, with the rating models' rank correlation and fit time."""

import pandas as pd

from recsys.evaluation.names import ERRORS, RANKING, at, label
from recsys_flows.report import charts
from recsys_flows.report.charts import Axis
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Figure, Section, Table


def analyse(evidence: Evidence) -> Section:
    results, spec = evidence.scored, evidence.spec
    metrics = [*ERRORS, "spearman", *(at(metric, spec.k) for metric in RANKING), "fit_seconds"]
    columns = {label(metric): [r.metrics.get(metric) for r in results] for metric in metrics}
    frame = pd.DataFrame({"Model": [result.label for result in results]} | columns)
    frame = frame.dropna(axis="columns", how="all")
    parts: list[Figure | Table] = [Table("all-metrics", "", frame, "On the test part.")]
    if raters := evidence.shortlist(spec.rating_metric):
        rows = sorted((evidence.bar(r, "spearman") for r in raters), key=lambda bar: -bar.value)
        svg = charts.bars("Spearman correlation, higher is better", rows, Axis())
        parts.append(Figure("spearman", svg, "Between all predicted and all held-out ratings."))
        seconds = [evidence.bar(result, "fit_seconds") for result in raters]
        svg = charts.bars("Seconds to fit", sorted(seconds, key=lambda bar: bar.value), Axis())
        parts.append(Figure("fit-seconds", svg, "On the whole training part."))
    return Section("All metrics", parts)
