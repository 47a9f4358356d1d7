"""A few users' histories, beside what each model recommends to them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from recsys.arrays import Mask
from recsys.data.interactions import Interactions
from recsys.recommender import Recommender
from recsys_flows.outcome import Result
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Lists, Section

_ACTIVITY = (0.5, 0.1, 0.9)
_LENGTH = 5

_Row = tuple[str, str, str, str, float]


def section(evidence: Evidence) -> Section:
    leaders = evidence.shortlist(evidence.spec.ranking_metric, most=0)
    # The mean gives every item the same score, so its list says nothing.
    if not (results := [result for result in leaders if result.model != "mean"]):
        return Section("Examples")
    test = evidence.fold().test
    if not (users := _by_activity(evidence.model(results[-1]), test)):
        return Section("Examples")
    about = "A typical, a light and a heavy user, chosen without a look at their results."
    return Section("Examples", [lists(evidence, "examples", results, users, test)], [about])


def lists(
    evidence: Evidence,
    name: str,
    results: Sequence[Result],
    users: list[str],
    test: Interactions,
    length: int = _LENGTH,
) -> Lists:
    """From the first fold's models. A user's own items are the rows without a model."""
    rows: list[_Row] = []
    wanted: dict[str, set[str]] = {}
    headings = {}
    for result in results:
        model = evidence.model(result)
        if not wanted:
            relevant = _relevant(model, test)
            for user, count in zip(users, _history_sizes(model, users), strict=True):
                theirs = relevant & (test.user == test.users.rows([user])[0])
                wanted[user] = set(test.items.ids[test.item[theirs]])
                headings[user] = f"{count:,} items in training, {len(wanted[user]):,} to find"
                rows += _favourites(model, user, length) if count else ()
        rows += _recommended(model, result.label, model.recommend(users, length))
        del model
    return _as_lists(name, rows, wanted, headings)


def _as_lists(
    name: str, rows: list[_Row], wanted: dict[str, set[str]], headings: dict[str, str]
) -> Lists:
    frame = pd.DataFrame(rows, columns=["User", "Model", "Item", "Title", "Value"])
    frame["Hit"] = [bool(label) and item in wanted[user] for user, label, item, _, _ in rows]
    caption = "✓ marks a hit: a relevant item of the test part, which no model saw."
    return Lists(name, "", frame, caption, users=headings)


def _favourites(model: Recommender, user: str, length: int) -> Iterator[_Row]:
    """A known user's best items; among equals, the most popular."""
    own = model.seen[model.users.rows([user])]
    best = np.lexsort([-model.popularity[own.indices], -own.data])[:length]
    items = model.items.ids[own.indices[best]].tolist()
    for item, title, value in zip(items, model.title(items), own.data[best].tolist(), strict=True):
        yield user, "", item, title, value


def _recommended(model: Recommender, label: str, top: pd.DataFrame) -> Iterator[_Row]:
    titled = zip(top["user"], top["item"], model.title(top["item"]), top["score"], strict=True)
    return ((user, label, item, title, score) for user, item, title, score in titled)


def _by_activity(model: Recommender, test: Interactions) -> list[str]:
    """Among the users who have a history and something to find."""
    users = test.users.ids[np.flatnonzero(np.bincount(test.user[_relevant(model, test)]))]
    sizes = _history_sizes(model, users)
    order = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
    return [*dict.fromkeys(users[order[int(at * len(order))]] for at in _ACTIVITY if len(order))]


def _history_sizes(model: Recommender, users: Sequence[str] | np.ndarray) -> np.ndarray:
    # The spare last entry takes the unknown users.
    return np.append(np.diff(model.seen.indptr), 0)[model.users.rows(users)]


def _relevant(model: Recommender, test: Interactions) -> Mask:
    return test.value >= model.scale.liked if model.scale else np.ones(len(test), bool)
