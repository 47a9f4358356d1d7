"""What is lost by folding a user in, against training with that user."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.evaluation.names import label
from recsys.evaluation.protocol import evaluate
from recsys.recommender import Recommender
from recsys.training import train
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Section, Table

_EVERY = 10


def analyse(evidence: Evidence) -> Section:
    spec, fold = evidence.spec, evidence.fold()
    # Users are numbered in the order of their hashes, so every tenth is a fair sample.
    is_new = fold.train.user % _EVERY == 0
    asked = fold.train.users.rows(fold.test.users.ids)[fold.test.user]
    is_asked = (asked >= 0) & (asked % _EVERY == 0)
    if is_new.all() or not is_asked.any():
        raise RecsysError("There are too few users to set a tenth of them aside.")
    old, new = fold.train.select(~is_new), fold.train.select(is_new)
    test, rows = fold.test.select(is_asked), []
    for result in evidence.leaders():
        trained = evaluate(evidence.model(result), test, spec.k).metrics
        model = _folded_in(train(evidence.algorithm(result), old, evidence.context()), new)
        folded = evaluate(model, test, spec.k).metrics
        row: dict[str, str | float] = {"Model": result.label}
        for metric in (m for m in evidence.metrics if m in trained and m in folded):
            row[f"{label(metric)}, trained with"] = trained[metric]
            row[f"{label(metric)}, folded in"] = folded[metric]
        rows.append(row)
    about = (
        f"Each algorithm's best models are fitted again without a tenth of the users. Those "
        f"{len(new.users):,} are then folded in from their training history, as by recsys "
        "recommend --rated, and both fits are scored on their test rows."
    )
    return Section("New users", [Table("new-users", "", pd.DataFrame(rows))], [about])


def _folded_in(model: Recommender, new: Interactions) -> Recommender:
    """The same model, with `new` as its users. It cannot use items that only they have."""
    columns = model.items.rows(new.items.ids)[new.item]
    known = columns >= 0
    entries = new.value[known], (new.user[known], columns[known])
    history = csr_array(entries, shape=(len(new.users), len(model.items)), dtype=np.float32)
    return replace(model, scorer=model.scorer.fold_in(history), users=new.users, seen=history)
