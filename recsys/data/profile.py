"""What a data set is like, in numbers and in words."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from recsys.data.ids import IdIndex
from recsys.data.interactions import Feedback, Interactions

_MOST_BARS = 21
_CURVE_POINTS = 200


class Bar(BaseModel, frozen=True):
    label: str
    count: int


class Values(BaseModel, frozen=True):
    """Of the ratings, or of the counts of implicit feedback."""

    low: float
    high: float
    mean: float
    median: float
    std: float
    histogram: list[Bar]


class Activity(BaseModel, frozen=True):
    """Distinct items per user, or distinct users per item, among those that have any."""

    count: int
    least: int
    median: float
    mean: float
    most: int
    single_share: float
    """The share that have only one."""
    top_tenth_share: float
    """The share of all pairs that belong to the most active tenth."""
    long_tail: list[tuple[int, int]]
    """Rank from 1 and number of pairs, at ranks spaced for a logarithmic axis."""


class Profile(BaseModel, frozen=True):
    feedback: Feedback
    rows: int
    pairs: int
    """Fewer than the rows where events repeat."""
    catalogue: int
    """The items, with those that only the item file has."""
    density: float
    """The share of the users × rated items matrix that is filled."""
    values: Values
    liked_share: float | None
    """The share of ratings in the top quarter of the scale."""
    users: Activity
    items: Activity
    first_time: datetime | None
    last_time: datetime | None
    user_attributes: dict[str, float]
    """For each attribute, the share of users for whom it is missing."""
    item_attributes: dict[str, float]
    findings: list[str] = []
    """What the figures imply, and what to do about it."""


def profile(data: Interactions) -> Profile:
    matrix = data.by_user
    users = _activity(np.diff(matrix.indptr))
    items = _activity(np.bincount(matrix.indices, minlength=len(data.items)))
    facts = Profile(
        feedback=data.feedback,
        rows=len(data),
        pairs=matrix.nnz,
        catalogue=len(data.items),
        density=matrix.nnz / (users.count * items.count),
        values=_values(data),
        liked_share=float(np.mean(data.value >= data.scale.liked)) if data.scale else None,
        users=users,
        items=items,
        first_time=None if data.time is None else _moment(data.time.min()),
        last_time=None if data.time is None else _moment(data.time.max()),
        user_attributes=_missing(data.user_attributes, data.users),
        item_attributes=_missing(data.item_descriptions, data.items),
    )
    return facts.model_copy(update={"findings": _findings(facts)})


def _values(data: Interactions) -> Values:
    distinct, counts = np.unique(data.value, return_counts=True)
    # Through text, so that the float32 nearest to 0.1 is reported as 0.1.
    low, high = (float(str(value)) for value in distinct[[0, -1]])
    mean = np.average(distinct, weights=counts / len(data))
    middle = np.searchsorted(np.cumsum(counts), [(len(data) + 1) // 2, len(data) // 2 + 1])
    if len(distinct) <= _MOST_BARS:
        labels = [f"{value:g}" for value in distinct]
        heights = counts
    else:
        skewed = data.feedback == "implicit" and low > 0
        powers = np.arange(np.floor(np.log10(low)), np.log10(high) + 1.01) if skewed else None
        edges = np.linspace(low, high, 11) if powers is None else 10**powers
        heights = np.histogram(distinct.astype(float).clip(low, high), edges, weights=counts)[0]
        heights = np.trim_zeros(heights, "b")
        labels = [f"{float(f'{edge:.3g}'):,.10g}+" for edge in edges[: len(heights)]]
    return Values(
        low=low,
        high=high,
        mean=float(mean),
        median=float(distinct[middle].mean()),
        std=float(np.sqrt(np.average((distinct - mean) ** 2, weights=counts))),
        histogram=[Bar(label=a, count=int(b)) for a, b in zip(labels, heights, strict=True)],
    )


def _activity(counts: NDArray[np.integer]) -> Activity:
    ranked = np.sort(counts[counts > 0])[::-1].astype(np.int64)
    ranks = np.unique(np.rint(np.geomspace(1, len(ranked), _CURVE_POINTS)).astype(int))
    return Activity(
        count=len(ranked),
        least=int(ranked[-1]),
        median=float(np.median(ranked)),
        mean=float(ranked.mean()),
        most=int(ranked[0]),
        single_share=float(np.mean(ranked == 1)),
        top_tenth_share=float(ranked[: max(len(ranked) // 10, 1)].sum() / ranked.sum()),
        long_tail=list(zip(ranks.tolist(), ranked[ranks - 1].tolist(), strict=True)),
    )


def _moment(milliseconds: int) -> datetime:
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    # Python's dates end with the years 1 and 9999.
    return epoch + timedelta(milliseconds=min(max(int(milliseconds), -6.2e13), 2.5e14))


def _missing(table: pd.DataFrame | None, index: IdIndex) -> dict[str, float]:
    return {} if table is None else table.reindex(index.ids).isna().mean().to_dict()


def _findings(facts: Profile) -> list[str]:
    users, items, liked = facts.users, facts.items, facts.liked_share or 0
    one = "rating" if facts.feedback == "ratings" else "item"
    unrated = facts.catalogue - items.count
    described = set(facts.item_attributes) - {"title"}
    by_content = "the content model can" if described else "give --items, so that a model can"
    rules = [
        (
            users.single_share > 0.5,
            f"{users.single_share:.0%} of users have a single {one}, so little can be personal: "
            "expect popular items to be hard to beat. Use more rows, or --min-user-ratings 3 to "
            "study the users who have a history.",
        ),
        (
            users.single_share <= 0.5 and users.median < 5,
            f"Half of the users have at most {users.median:.0f} {one}s, so simple models may win. "
            "--min-user-ratings 5 keeps the users who have a history.",
        ),
        (
            users.median >= 5,
            f"The typical user has {users.median:,.0f} {one}s, which is enough to learn a taste.",
        ),
        (
            items.top_tenth_share > 0.5 and items.count >= 20,
            f"The most popular tenth of the items has {items.top_tenth_share:.0%} of the data, so "
            "read every ranking score against that of the popular model.",
        ),
        (
            items.single_share > 0.3,
            f"{items.single_share:.0%} of items have a single user. Other users' behaviour says "
            f"little about them; {by_content} use their attributes.",
        ),
        (
            unrated > 0,
            f"{unrated:,} listed item(s) have no users, and are known only by attributes.",
        ),
        (
            liked > 0.7,
            f"{liked:.0%} of ratings are in the top quarter of the scale, so what a user rated "
            "says more than how.",
        ),
        (
            facts.feedback == "implicit",
            "With implicit feedback, models are judged by ranking alone, and there is no RMSE.",
        ),
        (
            facts.pairs < facts.rows,
            f"{1 - facts.pairs / facts.rows:.0%} of events repeat an earlier pair. --repeats lets "
            "models recommend what a user already has.",
        ),
        (
            facts.first_time == facts.last_time,
            "Without times the split is random, which flatters models: they learn from the future.",
        ),
        (
            users.count < 200,
            f"With {users.count:,} users, small differences between models will be chance.",
        ),
    ]
    return [sentence for applies, sentence in rules if applies]
