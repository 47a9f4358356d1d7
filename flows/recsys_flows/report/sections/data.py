"""The data's profile."""

from recsys.data.profile import Profile
from recsys_flows.report import charts, palette
from recsys_flows.report.charts import Axis, Line
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Figure, Section


def section(evidence: Evidence) -> Section:
    facts = evidence.profile
    figures = [histogram(facts, "histogram")] if len(facts.values.histogram) > 1 else []
    return Section("Data", [*figures, _long_tail(facts)], [" ".join(facts.findings)])


def histogram(facts: Profile, name: str, which: str = "") -> Figure:
    values, noun = facts.values, "Rating" if facts.feedback == "ratings" else "Count"
    shares = {bar.label: bar.count / facts.rows for bar in values.histogram}
    svg = charts.histogram(f"{noun}s {which}".strip(), shares, Axis(noun), palette.DATA)
    spread = f"median {values.median:,g}, standard deviation {values.std:,.2f}"
    return Figure(name, svg, f"Mean {values.mean:,.2f}, {spread}.")


def _long_tail(facts: Profile) -> Figure:
    series = [
        Line("users per item", palette.DATA, facts.items.long_tail),
        Line("items per user", palette.DATA, facts.users.long_tail, dashed=True),
    ]
    across, up = Axis("Rank", log=True, whole=True), Axis(log=True, whole=True)
    caption = (
        f"The most popular tenth of the items has {facts.items.top_tenth_share:.0%} of the data, "
        f"and the most active tenth of the users has {facts.users.top_tenth_share:.0%}."
    )
    return Figure("long-tail", charts.lines("The long tail", series, across, up), caption)
