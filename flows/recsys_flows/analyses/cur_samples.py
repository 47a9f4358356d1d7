"""The real users and items through which each `cur` model describes all the others."""

from itertools import zip_longest

import pandas as pd

from recsys.errors import RecsysError
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Section, Table

_SHOWN = 10


def analyse(evidence: Evidence) -> Section:
    best = next((result for result in evidence.scored if result.model == "cur"), None)
    if best is None:
        raise RecsysError("The run has no cur model. Add one with --model cur.")
    users, items = best.facts["chosen_users"], best.facts["chosen_items"]
    titles = evidence.model(best).title(items[:_SHOWN])
    rows = zip_longest(users[:_SHOWN], items[:_SHOWN], titles, fillvalue="")
    frame = pd.DataFrame(rows, columns=["User", "Item", "Title"])
    about = (
        f"{best.label} drew {len(users):,} users as its rows and {len(items):,} items as its "
        "columns. These were drawn most often; facts.json in its MLflow run lists them all."
    )
    table = Table("cur-samples", "", frame if any(titles) else frame.drop(columns="Title"))
    return Section("What CUR chose", [table], [about])
