"""The top four items of the data's first three users, under each algorithm's best models."""

from itertools import islice

from recsys.data.preparing import Prepared
from recsys.errors import RecsysError
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Section
from recsys_flows.report.sections.samples import lists

_USERS, _ITEMS = 3, 4
_FIRST_ROWS = 1_000_000


def analyse(evidence: Evidence) -> Section:
    if not (results := [result for result in evidence.leaders() if result.role != "floor"]):
        raise RecsysError("The run has no personal model.")
    data = Prepared.open(evidence.prepared).data
    rows = islice(dict.fromkeys(data.user[:_FIRST_ROWS].tolist()), _USERS)
    users = data.users.ids[list(rows)].tolist()
    table = lists(evidence, "first-users", results, users, evidence.fold().test, _ITEMS)
    return Section("The first users' lists", [table])
