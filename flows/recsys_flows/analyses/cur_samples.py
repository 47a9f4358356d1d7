"""The real users and items through which each `cur` model describes all the others."""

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
    frame = pd.DataFrame({"Item": items[:_SHOWN]} | ({"Title": titles} if any(titles) else {}))
    about = [
        f"{best.label} drew {len(users):,} users as its rows and {len(items):,} items as its "
        "columns. facts.json in its MLflow run lists them all.",
        f"The users drawn most often: {', '.join(users[:_SHOWN])}.",
    ]
    return Section(
        "What CUR chose", [Table("cur-samples", "The items drawn most often", frame)], about
    )
