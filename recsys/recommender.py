"""A fitted model, asked and answering in the user's own ids."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from recsys import saving
from recsys.arrays import Floats, Mask, Rows, Sparse, Times
from recsys.data.ids import IdIndex, as_text
from recsys.data.interactions import Scale
from recsys.errors import RecsysError
from recsys.kernels.top import Barred, Lists, best_scores, empty_lists
from recsys.scorers.base import Scorer
from recsys.workers import Workers

Ids = Iterable[Any] | str | int
"""Several ids, or one."""
NEW_USER = "new"
_REASONS = 3


class Recipe(NamedTuple):
    """How a model was made, and what the fit found."""

    algorithm: str
    params: dict[str, Any]
    facts: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    scorer: Scorer
    users: IdIndex
    items: IdIndex
    seen: Sparse
    """The training data, users × items."""
    recipe: Recipe
    scale: Scale | None
    """None for implicit feedback."""
    predicts_ratings: bool
    repeats: bool = False
    """Whether users may be recommended what they already have."""
    titles: list[str] | None = None
    workers: Workers = field(default_factory=Workers)

    def __post_init__(self) -> None:
        if not self.scorer.shape == self.seen.shape == (len(self.users), len(self.items)):
            raise RecsysError("The scorer does not have a row for each user and each item.")

    def __repr__(self) -> str:
        return f"<{self.recipe.algorithm}, {len(self.users):,} users, {len(self.items):,} items>"

    def recommend(
        self,
        users: Ids = NEW_USER,
        n: int = 10,
        *,
        rated: Mapping[Any, float] | Ids | None = None,
        allow: Ids | None = None,
        deny: Ids | None = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """Up to `n` unseen items for each user: columns user, item, rank, score and fallback.

        An unknown user gets the most popular items, marked as a fallback. `rated` describes one
        user by their items, with values or as a list of favourites, in place of what the model
        knows. `allow` and `deny` limit the items. `explain` adds the column `because`: the user's
        items that add most to each score.
        """
        asked = _several(users)
        if rated is not None:
            if len(asked) != 1:
                raise RecsysError("`rated` describes one user. Ask for one at a time.")
            if model := self._for_newcomer(next(iter(asked)), rated):
                return model.recommend(asked, n, allow=allow, deny=deny, explain=explain)
        rows = self.users.rows(asked) if rated is None else np.full(1, -1, np.int32)
        lists = self.top(rows, n, self._allowed(allow, deny))
        found = lists.items >= 0
        position, rank = np.nonzero(found)
        table = {
            "user": pd.array(list(as_text(asked)), dtype="str").take(position),
            "item": self._item_ids.take(lists.items[found]),
            "rank": rank + 1,
            "score": lists.scores[found],
            "fallback": rows[position] < 0,
        }
        if explain:
            reasons = map(self._reasons, rows, lists.items)
            table["because"] = [reason for of_user in reasons for reason in of_user]
        return pd.DataFrame(table, copy=False)

    def predict(self, users: Ids, items: Ids, times: Iterable[Any] | None = None) -> Floats:
        """A rating for each pair, within the scale. `times` are dates, for models that use them."""
        return self.ratings(*self._pairs(users, items, times))

    def uncertainty(self, users: Ids, items: Ids, times: Iterable[Any] | None = None) -> Floats:
        """The standard deviation of each rating about its prediction."""
        if (deviation := self.scorer.deviation(*self._pairs(users, items, times))) is None:
            raise RecsysError(f"{self.recipe.algorithm} gives no uncertainty; bayes does.")
        return deviation

    def similar(
        self, item: Any, n: int = 10, *, allow: Ids | None = None, deny: Ids | None = None
    ) -> pd.DataFrame:
        """Up to `n` items like `item`: columns item, rank and score."""
        if (row := self.items.rows([item])[0]) < 0:
            raise RecsysError(f"The model does not know the item {str(item)!r}.")
        scores = self.scorer.similarity(int(row))
        allowed = self._allowed(allow, deny) & (scores > 0)
        allowed[row] = False
        items, scores = _best_allowed(scores, self._length(n), allowed)
        ranks = np.arange(1, len(items) + 1)
        return pd.DataFrame({"item": self._item_ids.take(items), "rank": ranks, "score": scores})

    def title(self, items: Ids) -> list[str]:
        """Of each item; empty where it is not known."""
        rows = self.items.rows(_several(items)).tolist()
        return [self.titles[row] if self.titles and row >= 0 else "" for row in rows]

    def save(self, folder: Path | str) -> None:
        saving.save(self, Path(folder))

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        if not Path(folder, "model.json").is_file():
            raise RecsysError(f"There is no saved model in {folder}: it has no model.json.")
        try:
            fields = saving.fields(Path(folder))
            return cls(recipe=Recipe(**fields.pop("recipe")), **fields)
        except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError) as error:
            reason = str(error).rstrip(".")
            raise RecsysError(f"The model in {folder} is damaged or too new: {reason}.") from error

    def top(self, users: Rows, n: int, allowed: Mask | None = None) -> Lists:
        """`recommend`, in row numbers."""
        allowed = np.ones(len(self.items), bool) if allowed is None else allowed
        indptr = np.zeros_like(self.seen.indptr) if self.repeats else self.seen.indptr
        barred, known = Barred(indptr, self.seen.indices, allowed), users[users >= 0]
        lists = empty_lists(len(known), self._length(n))

        def fill(part: slice) -> None:
            self.scorer.top(known[part], barred, Lists(lists.items[part], lists.scores[part]))

        self._in_parts(fill, len(known), least=128)
        if len(known) == len(users):
            return lists
        merged = empty_lists(len(users), self._length(n))
        popular = _best_allowed(self.popularity, self._length(n), allowed)
        for into, personal, fallback in zip(merged, lists, popular, strict=True):
            into[users >= 0], into[users < 0, : len(fallback)] = personal, fallback
        return merged

    def ratings(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        """`predict`, in row numbers."""
        if not (self.predicts_ratings and self.scale):
            raise RecsysError(
                f"This {self.recipe.algorithm} model ranks items, and does not predict ratings. "
                "Fit a rating model, such as als or bayes, on ratings."
            )
        ratings = np.empty(len(user), np.float32)

        def fill(part: slice) -> None:
            when = None if time is None else time[part]
            ratings[part] = self.scorer.predict(user[part], item[part], when)

        self._in_parts(fill, len(user), least=4096)
        return ratings.clip(*self.scale, out=ratings)

    @cached_property
    def popularity(self) -> Floats:
        """The share of the users that has each item."""
        counts = np.bincount(self.seen.indices, minlength=len(self.items))
        return (counts / max(len(self.users), 1)).astype(np.float32)

    @cached_property
    def _item_ids(self) -> Any:
        return pd.array(self.items.ids, dtype="str")

    def _in_parts(self, work: Callable[[slice], None], count: int, least: int) -> None:
        if count > least:
            with Workers(1).blas():
                self.workers.map(work, self.workers.slices(count, least, most=256 * least))
        elif count:
            work(slice(None))

    def _length(self, n: int) -> int:
        if n < 1:
            raise RecsysError(f"n must be 1 or more, not {n}.")
        return min(n, len(self.items))

    def _allowed(self, allow: Ids | None, deny: Ids | None) -> Mask:
        # The spare last entry takes the unknown ids.
        allowed = np.full(len(self.items) + 1, allow is None)
        for ids, verdict in ((allow, True), (deny, False)):
            if ids is not None:
                allowed[self.items.rows(_several(ids))] = verdict
        return allowed[:-1]

    def _pairs(
        self, users: Ids, items: Ids, times: Iterable[Any] | None
    ) -> tuple[Rows, Rows, Times | None]:
        user, item = self.users.rows(_several(users)), self.items.rows(_several(items))
        time = None if times is None else _milliseconds(times)
        if len(user) != len(item) or (time is not None and len(time) != len(user)):
            raise RecsysError(
                f"Each pair needs one user and one item, and one time if any has: there are "
                f"{len(user):,} users and {len(item):,} items."
            )
        return user, item, time

    def _for_newcomer(self, user: Any, rated: Mapping[Any, float] | Ids) -> Self | None:
        """A model of this one user, unless none of the items is known."""
        if not isinstance(rated, Mapping | pd.Series):
            rated = dict.fromkeys(_several(rated), self.scale.high if self.scale else 1.0)
        low, high = self.scale or (0, np.finfo(np.float32).max)
        for item, value in rated.items():
            if not low <= value <= high:
                limits = f"from {low:g} to {high:g}" if self.scale else "0 or more"
                raise RecsysError(f"Item {item} has the value {value:g}; it must be {limits}.")
        rows = self.items.rows(list(rated.keys())).tolist()
        known = {
            row: value for row, (_, value) in zip(rows, rated.items(), strict=True) if row >= 0
        }
        if not known:
            return None
        columns = np.array(sorted(known), np.int32)
        values = np.array([known[row] for row in columns.tolist()], np.float32)
        indptr = np.array([0, len(known)], np.int32)
        history = csr_array((values, columns, indptr), shape=(1, len(self.items)))
        scorer = self.scorer.fold_in(history)
        model = replace(self, scorer=scorer, users=IdIndex.of([user]), seen=history)
        vars(model)["_item_ids"] = self._item_ids
        return model

    def _reasons(self, user: int, items: Rows) -> list[list[str]]:
        items = items[items >= 0]
        if user < 0:
            return [[] for _ in items]
        history = self.seen[[user]]
        if (shares := self.scorer.contributions(history, items)) is None:
            raise RecsysError(
                f"{self.recipe.algorithm}'s scores are not sums over a user's items, so it cannot "
                "explain them. als, ials, svd, cur, item-knn, content, ease and hybrid can."
            )
        ids = self.items.ids[history.indices]
        strongest = np.argsort(-shares, axis=1, kind="stable")[:, :_REASONS]
        return [ids[top[row[top] > 0]].tolist() for row, top in zip(shares, strongest, strict=True)]


def _several(ids: Ids) -> Any:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        return [ids]
    return ids if isinstance(ids, list | np.ndarray | pd.Index | pd.Series) else list(ids)


def _milliseconds(times: Iterable[Any]) -> Times:
    dates = pd.Series(times)
    if pd.api.types.is_numeric_dtype(dates) or dates.isna().any():
        raise RecsysError("Give each time as a date, such as '2024-05-17' or a pandas Timestamp.")
    parsed = pd.to_datetime(dates, utc=True, format="ISO8601").dt.as_unit("ms")
    return np.asarray(parsed.astype(np.int64))


def _best_allowed(scores: Floats, n: int, allowed: Mask) -> tuple[Rows, Floats]:
    lists, nothing = empty_lists(1, n), np.zeros(2, np.int32)
    best_scores(scores[None].copy(), nothing[:1], Barred(nothing, nothing, allowed), lists)
    found = lists.items >= 0
    return lists.items[found], lists.scores[found]
