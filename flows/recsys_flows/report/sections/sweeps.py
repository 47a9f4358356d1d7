"""Quality along each number that the spec sweeps."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from recsys.evaluation.names import label
from recsys_flows.outcome import Result
from recsys_flows.report import charts, palette
from recsys_flows.report.charts import Axis, Line
from recsys_flows.report.evidence import MOST_LINES, Evidence, part_of
from recsys_flows.report.parts import Figure, Section


def section(evidence: Evidence) -> Section:
    keys = dict.fromkeys(key for r in evidence.scored for key in evidence.entrant(r).params)
    figures = [
        _figure(evidence, key, metric, found)
        for key in keys
        for metric in evidence.metrics
        if (found := families(evidence.ranked(metric), key))
    ]
    return Section("Sweeps", figures)


def families(results: Iterable[Result], key: str) -> dict[str, list[Result]]:
    """Models that differ only in the number `key`, by the rest of their label."""
    found = defaultdict(list)
    for result in results:
        settings = result.label.partition(":")[2].split(",")
        others = [setting for setting in settings if not setting.startswith(f"{key}=")]
        if others != settings and type(result.params.get(key)) in (int, float):
            found[f"{result.model}:{','.join(others)}".rstrip(":")].append(result)
    swept = {name: family for name, family in found.items() if len(family) > 1}
    # A name that all the lines share would only take room.
    alike = len(swept) > 1 and len({family[0].model for family in swept.values()}) == 1
    return {
        name.split(":", 1)[-1] if alike else name: sorted(
            family, key=lambda result: result.params[key]
        )
        for name, family in swept.items()
    }


def along(
    evidence: Evidence, name: str, family: list[Result], key: str, value: Callable[[Result], float]
) -> Line:
    dots = [evidence.colours[result.label] for result in family]
    points = [(result.params[key], value(result)) for result in family]
    return Line(name, dots[0] if len(set(dots)) == 1 else palette.NEUTRAL, points, dots)


def axis_of(key: str, series: Sequence[Line]) -> Axis:
    values = sorted({value for line in series for value, _ in line.points})
    return Axis(key, log=values[-1] >= 8 * values[0], ticks=values)


def _figure(evidence: Evidence, key: str, metric: str, found: dict[str, list[Result]]) -> Figure:
    series = [
        along(evidence, name, family, key, lambda r: r.metrics[f"validation_{metric}"])
        for name, family in list(found.items())[:MOST_LINES]
    ]
    model, *others = {family[0].model for family in found.values()}
    title = f"{label(metric)} by {key}" + ("" if others else f", for {model}")
    svg = charts.lines(title, series, axis_of(key, series), Axis())
    caption = "On the validation part, so you may choose by it."
    return Figure(f"{metric}-by-{key}", svg, caption + part_of(len(series), len(found), "lines"))
