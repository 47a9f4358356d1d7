"""SVG shapes and text, and how much room a text takes."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

from recsys_flows.report.parts import printable

WIDTH = 440
"""Two charts fit side by side on a laptop, and one stays readable on a phone."""
MARGIN = 4
TOP = 30
"""Where the title ends."""
LINE_HEIGHT = 14
INK, MUTED, GRID = "#1c2430", "#5d6877", "#e6e9ee"

_FONT_SIZE = 12
_MOST_LINES = 3
_NARROW, _WIDE = frozenset("fijlrt.,:;!|'()[]/- "), frozenset("mwMW@%…")


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def touches(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def holds(self, other: "Box") -> bool:
        across = self.left <= other.left and other.right <= self.right
        return across and self.top <= other.top and other.bottom <= self.bottom


class Drawing:
    def __init__(self, title: str, height: float) -> None:
        self._svg = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        _set(self._svg, viewBox=f"0 0 {WIDTH} {height:.0f}", width=WIDTH, height=round(height))
        _set(self._svg, font_family="Helvetica, Arial, sans-serif", font_size=_FONT_SIZE)
        _set(self._svg, aria_label=title)
        self.shape("rect", width=WIDTH, height=height, fill="white")
        heading = clip(title, WIDTH * 0.78)
        self.shape(
            "text", x=MARGIN, y=16, fill=INK, font_size=14, font_weight="bold"
        ).text = heading

    def __str__(self) -> str:
        return tostring(self._svg, encoding="unicode")

    def shape(self, tag: str, tip: str = "", **attributes: object) -> Element:
        element = _set(SubElement(self._svg, tag), **attributes)
        if tip:
            SubElement(element, "title").text = printable(tip)
        return element

    def line(
        self, points: Iterable[tuple[float, float]], colour: str, width: float = 1, dash: str = "0"
    ) -> None:
        route = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        stroke = {"stroke": colour, "stroke_width": width, "stroke_dasharray": dash}
        _set(self.shape("polyline", points=route, fill="none", stroke_linejoin="round"), **stroke)

    def dot(self, x: float, y: float, colour: str, radius: float, tip: str = "") -> None:
        self.shape("circle", tip, cx=x, cy=y, r=radius, fill=colour, stroke="white")

    def text(
        self, x: float, y: float, text: str | Sequence[str], anchor: str = "start", ink: str = INK
    ) -> None:
        """One line or several, with their middle at `y`."""
        rows = [text] if isinstance(text, str) else text
        for number, row in enumerate(rows):
            baseline = y + 4 + LINE_HEIGHT * (number - (len(rows) - 1) / 2)
            self.shape("text", x=x, y=baseline, text_anchor=anchor, fill=ink).text = printable(row)


def width(text: str) -> float:
    """A little more than the text takes in Helvetica or Arial."""
    return _FONT_SIZE * sum(map(_ems, text))


def clip(text: str, room: float) -> str:
    if width(text) <= room:
        return printable(text)
    text = text[: int(room)]
    while text and width(f"{text}…") > room:
        text = text[:-1]
    return printable(f"{text}…")


def wrap(text: str, room: float) -> list[str]:
    """A model's label, broken after its colon and its commas."""
    rows = [""]
    for piece in re.split(r"(?<=[:, ])", text):
        if rows[-1] and width(rows[-1] + piece) > room and len(rows) < _MOST_LINES:
            rows.append("")
        rows[-1] += piece
    return [clip(row.strip(), room) for row in rows]


def _ems(character: str) -> float:
    if character in _NARROW:
        return 0.34
    if character in _WIDE or not character.isascii():
        return 1.3 if east_asian_width(character) in "WF" else 1.02
    return 0.79 if character.isupper() else 0.59


def _set(element: Element, **attributes: object) -> Element:
    for name, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else printable(str(value))
        element.set(name.replace("_", "-"), text)
    return element
