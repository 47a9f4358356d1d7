"""The data as it was read, beside what the filters kept of it."""

import pandas as pd

from recsys.data.download import local_paths
from recsys.data.loading import read
from recsys.data.notes import Notes
from recsys.data.profile import Profile, profile
from recsys.errors import RecsysError
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Section, Table
from recsys_flows.report.sections.data import histogram

_NO_FILTER = {"top_items": None, "min_user_ratings": 1, "min_item_ratings": 1}


def analyse(evidence: Evidence) -> Section:
    spec = evidence.spec.data.model_copy(update=_NO_FILTER)
    if spec == evidence.spec.data:
        raise RecsysError("The spec filters out no users and no items.")
    before, after = profile(read(local_paths(spec), spec, Notes())[0]), evidence.profile
    sides = {"before the filters": before, "after the filters": after}
    frame = pd.DataFrame([{"Data": side} | _figures(facts) for side, facts in sides.items()])
    table = Table("unfiltered", "", frame, formats={"Users with one item": ".1%"})
    figures = [histogram(facts, side.replace(" ", "-"), side) for side, facts in sides.items()]
    return Section("Before and after the filters", [table, *figures], before.findings[:1])


def _figures(facts: Profile) -> dict[str, float]:
    return {
        "Rows": facts.rows,
        "Users": facts.users.count,
        "Items": facts.items.count,
        "Mean": facts.values.mean,
        "Standard deviation": facts.values.std,
        "Users with one item": facts.users.single_share,
    }
