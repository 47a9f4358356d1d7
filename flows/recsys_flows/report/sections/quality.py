"""Each main metric against the floor, and against the time to fit."""

from recsys.evaluation.names import ERRORS, label, sign
from recsys_flows.report import charts
from recsys_flows.report.charts import Axis, Rule
from recsys_flows.report.evidence import Evidence, part_of
from recsys_flows.report.parts import Figure, Section


def section(evidence: Evidence) -> Section:
    kinds = _against_floor, _against_time
    return Section("Quality", [draw(evidence, m) for draw in kinds for m in evidence.metrics])


def _against_floor(evidence: Evidence, metric: str) -> Figure:
    shown = evidence.shortlist(metric)
    rows = sorted((evidence.bar(r, metric) for r in shown), key=lambda b: -sign(metric) * b.value)
    floor = next((r for r in shown if r.model == ("bias" if metric in ERRORS else "popular")), None)
    rule = Rule(f"floor: {floor.label}", floor.metrics[metric]) if floor else None
    caption = "On the test part, with 95% intervals."
    origin = 0.0
    # No error comes near zero, so bars from there would all look alike.
    if rule and metric in ERRORS:
        origin, caption = rule.value, f"{caption} Bars start at the floor: left of it is better."
    title = f"{label(metric)}, {'lower' if metric in ERRORS else 'higher'} is better"
    svg = charts.bars(title, rows, Axis(), rule, origin)
    return Figure(metric, svg, caption + part_of(len(shown), len(evidence.ranked(metric))))


def _against_time(evidence: Evidence, metric: str) -> Figure:
    ranked = evidence.ranked(metric)
    points = evidence.points(
        metric, {r.label: (r.metrics["fit_seconds"], r.metrics[metric]) for r in ranked}
    )
    title = f"{label(metric)} against fit time"
    svg = charts.scatter(title, points, Axis("Seconds to fit", log=True), Axis())
    corner = "bottom" if metric in ERRORS else "top"
    caption = f"Good and quick is at the {corner} left. Hover over a point for its name."
    return Figure(f"{metric}-by-time", svg, caption)
