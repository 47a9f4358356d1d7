"""Lines and scatter plots. Marks are named where they lie, so there is no legend to look up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recsys_flows.report.charts.axis import Axis, Scale
from recsys_flows.report.charts.drawing import (
    GRID,
    LINE_HEIGHT,
    MARGIN,
    MUTED,
    TOP,
    WIDTH,
    Box,
    Drawing,
    width,
    wrap,
)

_HEIGHT = 200
_LABEL_ROOM = 140
_LEADER = 30
_RADIUS = 5


class Line(NamedTuple):
    label: str
    colour: str
    points: Sequence[tuple[float, float]]
    dots: Sequence[str] = ()
    """A colour for each point, if the points are to be marked."""
    dashed: bool = False


class Point(NamedTuple):
    label: str
    colour: str
    x: float
    y: float
    named: bool = True


class Plot(Drawing):
    """A drawing with two axes, which it lays out."""

    def __init__(
        self,
        title: str,
        x: Scale,
        y: Scale,
        gutter: float = 14,
        height: float = _HEIGHT,
        grid_across: bool = True,
    ) -> None:
        left = MARGIN + max(map(width, y.ticks.values()), default=0) + 8
        self.area = area = Box(left, TOP + 6, WIDTH - MARGIN - gutter, TOP + 6 + height)
        super().__init__(title, area.bottom + 40)
        x.lay(area.left, area.right)
        y.lay(area.bottom, area.top)
        for value, text in y.ticks.items():
            self.line([(area.left, y(value)), (area.right, y(value))], GRID)
            self.text(area.left - 6, y(value), text, "end", MUTED)
        for value, text in x.ticks_in_a_row().items():
            if grid_across:
                self.line([(x(value), area.top), (x(value), area.bottom)], GRID)
            self.text(x(value), area.bottom + 15, text, "middle", MUTED)
        self.text((area.left + area.right) / 2, area.bottom + 31, x.axis.title, "middle", MUTED)


def lines(title: str, series: Sequence[Line], across: Axis, up: Axis) -> str:
    """The labels stand on the right, each joined to the end of its line."""
    series = sorted(series, key=lambda line: [-round(y, 9) for _, y in reversed(line.points)])
    labels = [wrap(line.label, _LABEL_ROOM) for line in series]
    heights = [LINE_HEIGHT * len(label) + 6.0 for label in labels]
    x = Scale(across, (value for line in series for value, _ in line.points))
    y = Scale(up, (value for line in series for _, value in line.points))
    gutter = _LEADER + max(width(row) for label in labels for row in label)
    plot = Plot(title, x, y, gutter, max(_HEIGHT, sum(heights)))
    places = _spread([y(line.points[-1][1]) for line in series], heights, plot.area)
    edge = plot.area.right
    for line, label, place in zip(series, labels, places, strict=True):
        route = [(x(a), y(b)) for a, b in line.points]
        leader = [route[-1], (edge, route[-1][1]), (edge + _LEADER - 16, place)]
        plot.line(leader, line.colour, dash="1 2")
        plot.line(route, line.colour, 2, "5 3" if line.dashed else "0")
        for (a, b), colour in zip(line.points, line.dots, strict=False):
            plot.dot(x(a), y(b), colour, 3.5, f"{line.label}: {up.show(b)} at {a:g}")
        key = [leader[-1], (edge + _LEADER - 4, place)]
        plot.line(key, line.colour, 4, "3 1.5" if line.dashed else "0")
        plot.text(edge + _LEADER, place, label)
    return str(plot)


def scatter(title: str, points: Sequence[Point], across: Axis, up: Axis) -> str:
    """Earlier points place their labels first. One that finds no room keeps its tooltip."""
    x = Scale(across, (point.x for point in points))
    # The best point is the highest or the lowest, and the margin keeps room for its label.
    y = Scale(up, (point.y for point in points), margin=0.12)
    plot = Plot(title, x, y, height=1.15 * _HEIGHT)
    room = plot.area._replace(top=TOP - 6, right=WIDTH - MARGIN, bottom=plot.area.bottom + 6)
    centres = [(x(point.x), y(point.y)) for point in points]
    taken = [Box(a - _RADIUS, b - _RADIUS, a + _RADIUS, b + _RADIUS) for a, b in centres]
    for point, centre in zip(points, centres, strict=True):
        label = wrap(point.label, _LABEL_ROOM)
        for box, joint in _around(*centre, label) if point.named else ():
            if room.holds(box) and not any(map(box.touches, taken)):
                taken.append(box)
                plot.line([centre, joint], point.colour)
                on_left = box.right <= centre[0]
                start, anchor = (box.right, "end") if on_left else (box.left, "start")
                plot.text(start, (box.top + box.bottom) / 2, label, anchor)
                break
    for point, centre in reversed(list(zip(points, centres, strict=True))):
        plot.dot(*centre, point.colour, _RADIUS, f"{point.label}: {up.show(point.y)}")
    return str(plot)


def _spread(wanted: Sequence[float], heights: Sequence[float], area: Box) -> list[float]:
    """The middles of labels from the top down: pushed down to part them, then up to fit."""
    places, free = [], area.top
    for place, height in zip(wanted, heights, strict=True):
        places.append(max(place, free + height / 2))
        free = places[-1] + height / 2
    free = area.bottom + 4
    for number in reversed(range(len(places))):
        places[number] = min(places[number], free - heights[number] / 2)
        free = places[number] - heights[number] / 2
    return places


def _around(x: float, y: float, label: Sequence[str]) -> Iterator[tuple[Box, tuple[float, float]]]:
    """Places for a label, the nearest first, each with where a line from the point would end."""
    wide, half = max(map(width, label)), LINE_HEIGHT * len(label) / 2 + 1
    for rise in (0, 9, -9, 18, -18, 30, -30, 44, -44, 60, -60, 80, -80, 105, -105):
        gap = _RADIUS + 3 + abs(rise) / 3
        for side in (1, -1):
            left = x + gap if side > 0 else x - gap - wide
            joint = (x + side * (gap - 2), y - rise) if rise else (x, y)
            yield Box(left, y - rise - half, left + wide, y - rise + half), joint
