"""Bars with intervals, and histograms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from recsys_flows.report.charts.axis import Axis, Scale
from recsys_flows.report.charts.drawing import (
    GRID,
    INK,
    LINE_HEIGHT,
    MARGIN,
    MUTED,
    TOP,
    WIDTH,
    Drawing,
    width,
    wrap,
)
from recsys_flows.report.charts.plots import Plot

_LABEL_ROOM = 190
_THICKNESS = 13


class Bar(NamedTuple):
    label: str
    value: float
    colour: str
    interval: tuple[float, float] | None = None


class Rule(NamedTuple):
    """A value to read the bars against."""

    label: str
    value: float


def bars(
    title: str, rows: Sequence[Bar], axis: Axis, rule: Rule | None = None, origin: float = 0.0
) -> str:
    """Flat bars from `origin`, each with its label on the left and its figure on the right."""
    labels = [wrap(bar.label, _LABEL_ROOM) for bar in rows]
    heights = [LINE_HEIGHT * len(label) + 8 for label in labels]
    left = MARGIN + max(width(row) for label in labels for row in label) + 8
    right = WIDTH - MARGIN - max(width(axis.show(bar.value)) for bar in rows) - 10
    top = TOP + (LINE_HEIGHT + 2 if rule else 0)
    bottom = top + sum(heights)
    ends = [end for bar in rows for end in (bar.value, *(bar.interval or ()))]
    x = Scale(axis, [origin, rule.value if rule else origin, *ends])
    x.lay(left, right)

    drawing = Drawing(title, bottom + 24)
    for value, text in x.ticks_in_a_row().items():
        drawing.line([(x(value), top), (x(value), bottom)], GRID)
        drawing.text(x(value), bottom + 12, text, "middle", MUTED)
    y = float(top)
    for bar, label, height in zip(rows, labels, heights, strict=True):
        y += height / 2
        drawing.text(left - 8, y, label, "end")
        _bar(drawing, bar, x, y, origin)
        drawing.text(WIDTH - MARGIN, y, axis.show(bar.value), "end")
        y += height / 2
    if rule:
        drawing.line([(x(rule.value), top - 2), (x(rule.value), bottom)], MUTED, dash="3 3")
        name = wrap(rule.label, WIDTH - 2 * MARGIN)[0]
        half = MARGIN + width(name) / 2
        drawing.text(min(max(x(rule.value), half), WIDTH - half), TOP + 6, name, "middle", MUTED)
    return str(drawing)


def histogram(title: str, shares: Mapping[str, float], axis: Axis, colour: str) -> str:
    """Upright bars, in the order given."""
    places = replace(axis, ticks=range(len(shares)))
    x = Scale(places, [-0.3, len(shares) - 0.7])
    x.ticks = dict(enumerate(shares))
    y = Scale(Axis(percent=True), [0, 1.06 * max(shares.values())])
    plot = Plot(title, x, y, grid_across=False)
    step = x(1) - x(0)
    roomy = ceil(width("0.0%")) < step
    for place, (label, share) in enumerate(shares.items()):
        size = {"width": 0.76 * step, "height": y(0) - y(share)}
        tip = f"{label}: {share:.1%}"
        plot.shape("rect", tip, x=x(place) - 0.38 * step, y=y(share), fill=colour, rx=2, **size)
        if roomy:
            plot.text(x(place), y(share) - 9, y.axis.show(share), "middle")
    return str(plot)


def _bar(drawing: Drawing, bar: Bar, x: Scale, y: float, origin: float) -> None:
    start, end = sorted((x(origin), x(bar.value)))
    size = {"width": max(end - start, 2.0), "height": _THICKNESS}
    drawing.shape("rect", bar.label, x=start, y=y - _THICKNESS / 2, fill=bar.colour, rx=2, **size)
    if bar.interval:
        low, high = map(x, bar.interval)
        drawing.line([(low, y), (high, y)], "#ffffff99", 3)
        drawing.line([(low, y), (high, y)], INK)
        for side in (low, high):
            drawing.line([(side, y - 3), (side, y + 3)], INK)
