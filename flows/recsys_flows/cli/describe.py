from typing import TYPE_CHECKING

from recsys.data.spec import DataSpec
from recsys_flows.cli.options import Json, spec_flags
from recsys_flows.cli.output import plain, print_json

if TYPE_CHECKING:
    from recsys.data.profile import Activity, Profile

_BAR = 40


@spec_flags("data")
def describe(spec: DataSpec, json: Json = False) -> None:
    """Show what the data holds, and what that implies.

    Example: recsys describe demo
    """
    from recsys.data.download import local_paths
    from recsys.data.loading import read
    from recsys.data.notes import Notes
    from recsys.data.profile import profile
    from recsys_flows.progress import progress

    with progress("Downloading") as advance:
        paths = local_paths(spec, advance)
    notes = Notes()
    facts = profile(read(paths, spec, notes)[0])
    notes.log()
    counts = {"duplicates": 0, "bad_rows": 0} | {k: int(n) for k, n in notes.counts.items()}
    if json:
        about = {"name": spec.name, "reading": counts, "notes": notes.sentences}
        print_json(about | facts.model_dump(mode="json"))
        return
    tallest = max(bar.count for bar in facts.values.histogram)
    for label, text in _summary(spec.name, facts, counts).items():
        print(f"{label:<16}{plain(text)}")
    print()
    for bar in facts.values.histogram:
        length = round(_BAR * bar.count / tallest)
        print(f"{bar.label:>14}  {'#' * length:<{_BAR}}  {bar.count:,}")
    print("", *(f"- {finding}" for finding in facts.findings), sep="\n")


def _summary(name: str, facts: "Profile", counts: dict[str, int]) -> dict[str, str]:
    values, first, last = facts.values, facts.first_time, facts.last_time
    rated = facts.feedback == "ratings"
    lines = {
        "Data": f"{name}: {facts.rows:,} {'ratings' if rated else 'implicit interactions'}",
        "Users": _activity(facts.users, "items"),
        "Items": _activity(facts.items, "users"),
        "Density": f"{100 * facts.density:.3g}%",
        "Ratings" if rated else "Counts": f"{values.low:,.10g} to {values.high:,.10g}; "
        f"mean {values.mean:,.2f}, median {values.median:,.6g}, deviation {values.std:,.2f}",
        "Time span": f"{first:%Y-%m-%d} to {last:%Y-%m-%d}" if first and last else "no times",
        "Duplicates": f"{counts['duplicates']:,} dropped"
        if rated
        else f"{facts.rows - facts.pairs:,} repeated events, added up",
        "Missing values": f"{counts['bad_rows']:,} blank or unreadable rows dropped",
    }
    for label, missing in (
        ("Item file", facts.item_attributes),
        ("User file", facts.user_attributes),
    ):
        if missing:
            lines[label] = ", ".join(
                f"{column} ({share:.1%} missing)" if share else column
                for column, share in missing.items()
            )
    return lines


def _activity(activity: "Activity", of: str) -> str:
    return (
        f"{activity.count:,}, with {activity.least:,} to {activity.most:,} {of} each; "
        f"median {activity.median:,.10g}, mean {activity.mean:,.1f}"
    )
