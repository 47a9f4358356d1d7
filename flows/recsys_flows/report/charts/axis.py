"""From values to places, with round ticks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, inf, log10

from recsys_flows.report.charts.drawing import width

_TICKS = 7


@dataclass(frozen=True)
class Axis:
    title: str = ""
    log: bool = False
    """Logarithmic, if every value is positive."""
    percent: bool = False
    whole: bool = False
    """Ticks fall on whole numbers only."""
    ticks: Sequence[float] = ()
    """In place of round ones."""

    def show(self, value: float) -> str:
        """A figure beside its mark."""
        if self.percent:
            return f"{value:.0%}" if value >= 0.095 else f"{value:.1%}"
        return f"{value:,.0f}" if self.whole or value >= 1000 else f"{value:.3f}"

    def tick(self, value: float) -> str:
        if self.percent:
            return f"{100 * value:g}%"
        for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if abs(value) >= size and value % (size / 10) == 0:
                return f"{value / size:g}{letter}"
        return f"{value:,.9f}".rstrip("0").rstrip(".")


class Scale:
    """An axis over some values. `lay` gives it its place, once the labels' room is known."""

    def __init__(self, axis: Axis, values: Iterable[float], margin: float = 0.05) -> None:
        given = sorted(values)
        self.axis, self._log = axis, axis.log and given[0] > 0
        low, high = self._warp(given[0]), self._warp(given[-1])
        padding = margin * (high - low if high - low > 1e-4 * abs(high) else abs(high) or 1)
        self._low, self._high = low - padding * (given[0] != 0), high + padding
        self._start, self._end = 0.0, 1.0
        self.ticks = {value: axis.tick(value) for value in axis.ticks or self._round_values()}
        if not (self._log or axis.ticks or axis.percent) and given[-1] < 1000:
            places = max((len(text.partition(".")[2]) for text in self.ticks.values()), default=0)
            self.ticks = {value: f"{value:.{places}f}" if value else "0" for value in self.ticks}

    def lay(self, start: float, end: float) -> None:
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        share = (self._warp(value) - self._low) / (self._high - self._low)
        return float(self._start + share * (self._end - self._start))

    def ticks_in_a_row(self) -> dict[float, str]:
        """Those whose labels fit side by side."""
        kept, taken = {}, -inf
        for value, text in self.ticks.items():
            if self(value) - width(text) / 2 > taken + 6:
                kept[value], taken = text, self(value) + width(text) / 2
        return kept

    def _warp(self, value: float) -> float:
        return log10(value) if self._log else value

    def _round_values(self) -> list[float]:
        low, high = self._low, self._high
        if self._log:
            powers = range(floor(low), ceil(high) + 1)[:: ceil((high - low) / 8)]
            digits = (1,) if high - low > 2.2 else (1, 2, 5)
            values = [digit * 10.0**power for power in powers for digit in digits]
            if len(inside := [value for value in values if low <= log10(value) <= high]) > 1:
                return inside
            low, high = 10**low, 10**high
        least = max((high - low) / _TICKS, self.axis.whole)
        unit = 10.0 ** floor(log10(least))
        step = next(digit * unit for digit in (1, 2, 5, 10) if digit * unit >= least)
        return [number * step for number in range(ceil(low / step), floor(high / step) + 1)]
