"""What is dropped between reading and splitting. A given test file has no say in it."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import coo_array

from recsys.arrays import Mask, Sparse
from recsys.data.entries import Entries
from recsys.data.ids import IdIndex
from recsys.data.notes import Notes
from recsys.data.spec import DataSpec
from recsys.errors import RecsysError

_BLOCK = 1 << 16


def clean(entries: Entries, spec: DataSpec, notes: Notes) -> pa.Array | None:
    """Clean `entries` in place. Returns the items that are left, if the spec filters items."""
    if entries.feedback == "ratings":
        _drop_duplicates(entries, notes)
    else:
        empty = entries.drop(entries.columns["value"] <= 0)
        sentence = f"Dropped {empty:,} row(s) whose count is zero or less."
        notes.count("non_positive_counts", empty, sentence)
    items = None
    if spec.top_items or spec.min_user_ratings > 1 or spec.min_item_ratings > 1:
        items = _filter(entries, spec, notes)
    given = entries.columns.get("given")
    if not len(entries) or (given is not None and given.all()):
        raise RecsysError(f"No rows are left to train on. {notes.sentences[-1]} Filter less.")
    if given is not None and not given.any():
        raise RecsysError(f"No rows of the test file are left. {notes.sentences[-1]}")
    return items


def _drop_duplicates(entries: Entries, notes: Notes) -> None:
    """Keep each pair's latest rating, or its last without times. Training comes before test."""
    rows = _repeating(entries)
    pairs = _pairs(entries, rows)
    given = (
        entries.columns["given"][rows] if "given" in entries.columns else np.zeros(len(rows), bool)
    )
    times = [entries.columns["time"][rows]] if "time" in entries.columns else []
    order = np.lexsort([*times, ~given, pairs])
    last = np.diff(pairs[order], append=-1) != 0
    winner = order[np.flatnonzero(last)[np.cumsum(last) - last]]
    dropped = np.zeros(len(entries), bool)
    dropped[rows[order[~last]]] = True
    leaks = int(np.count_nonzero(given[order] & ~given[winner]))
    duplicates = entries.drop(dropped) - leaks
    notes.count(
        "duplicates",
        duplicates,
        f"Dropped {duplicates:,} duplicate rating(s): where a user rated an item again, the "
        f"{'latest' if times else 'last row'} counts.",
    )
    if "given" in entries.columns:
        sentence = f"{leaks:,} row(s) of the test file repeat a training pair and are not scored."
        notes.count("test_repeats", leaks, sentence)


def _repeating(entries: Entries) -> NDArray[np.intp]:
    """The rows whose pair occurs more than once, and the few others that share a slot with one."""
    pairs = _pairs(entries, slice(None))
    pairs.sort()
    repeated = pairs[1:][pairs[1:] == pairs[:-1]]
    del pairs
    if not repeated.size:
        return np.empty(0, np.intp)
    slots = np.zeros(min(64 * len(repeated), 1 << 27) + 1_000_003, bool)
    slots[repeated % len(slots)] = True
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(entries), _BLOCK))
    return np.concatenate(
        [rows.start + np.flatnonzero(slots[_pairs(entries, rows) % len(slots)]) for rows in blocks]
    )


def _pairs(entries: Entries, rows: slice | NDArray[np.intp]) -> NDArray[np.signedinteger]:
    users, items = len(entries.ids["user"]), len(entries.ids["item"])
    # Half the width sorts in half the time.
    width = np.int32 if users * items < 2**31 else np.int64
    pairs: NDArray[np.signedinteger] = entries.columns["user"][rows].astype(width)
    pairs *= items
    pairs += entries.columns["item"][rows]
    return pairs


def _filter(entries: Entries, spec: DataSpec, notes: Notes) -> pa.Array | None:
    """The top items, then the k-core. Several events of one pair count as one rating."""
    user, item = (entries.columns[role][entries.training] for role in ("user", "item"))
    shape = len(entries.ids["user"]), len(entries.ids["item"])
    by_user = coo_array((np.ones(len(user), bool), (user, item)), shape=shape).tocsr()
    by_item = by_user.T.tocsr()
    del user, item
    rated = np.diff(by_item.indptr)
    outside = np.zeros(len(rated), bool)
    if spec.top_items:
        hashes = IdIndex(entries.ids["item"].to_numpy(zero_copy_only=False)).hashes
        outside[np.lexsort([hashes, -rated])[spec.top_items :]] = True
        rows = entries.drop(outside[entries.columns["item"]])
        notes.count(
            "dropped_by_top_items",
            rows,
            f"Kept the {spec.top_items:,} most rated items, which dropped {rows:,} rows.",
        )
    least = spec.min_user_ratings, spec.min_item_ratings
    few_users, few_items = _peel(by_user, by_item, outside, least)
    if max(least) > 1:
        rows = entries.drop(few_users[entries.columns["user"]] | few_items[entries.columns["item"]])
        notes.count(
            "dropped_by_minimum",
            rows,
            f"Kept users with at least {least[0]:,} ratings and items with at least {least[1]:,}, "
            f"which dropped {few_users.sum():,} users, {(few_items & ~outside).sum():,} items "
            f"and {rows:,} rows.",
        )
    filters_items = spec.top_items or spec.min_item_ratings > 1
    return entries.ids["item"].filter(~few_items & (rated > 0)) if filters_items else None


def _peel(
    by_user: Sparse, by_item: Sparse, outside: Mask, least: tuple[int, int]
) -> tuple[Mask, Mask]:
    """The users and items outside the k-core. Each round looks only at what just left."""
    counts = [np.diff(by_user.indptr), np.diff(by_item.indptr)]
    gone = [(count > 0) & (count < k) for count, k in zip(counts, least, strict=True)]
    gone[1] |= outside
    leaving = [np.flatnonzero(side) for side in gone]
    while leaving[0].size or leaving[1].size:
        touched = by_item[leaving[1]].indices, by_user[leaving[0]].indices
        for side in (0, 1):
            who, lost = np.unique(touched[side], return_counts=True)
            counts[side][who] -= lost
            leaving[side] = who[(counts[side][who] < least[side]) & ~gone[side][who]]
            gone[side][leaving[side]] = True
    return gone[0], gone[1]
