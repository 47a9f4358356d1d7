"""Four kinds of chart, as SVG. A plotting library loads more slowly than a small run fits."""

from recsys_flows.report.charts.axis import Axis
from recsys_flows.report.charts.bars import Bar, Rule, bars, histogram
from recsys_flows.report.charts.plots import Line, Point, lines, scatter

__all__ = ["Axis", "Bar", "Line", "Point", "Rule", "bars", "histogram", "lines", "scatter"]
