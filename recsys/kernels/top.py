"""Each user's best items. Of two equal scores, the lower item number wins."""

from typing import NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from recsys.arrays import Floats, Mask, Rows, blocks
from recsys.kernels import kernel
from recsys.kernels.simd import LANES, aligned, at_least, full, load, store

TILE = 64 if get_host_cpu_features().get("avx512f") else 16
"""Items scored at once: four users' scores for them must fit in the registers."""
_WIDTH = (True,) * (TILE // LANES)
_USERS = 128


class Lists(NamedTuple):
    """A row for each user, best first. A short list ends in items -1."""

    items: Rows
    scores: Floats


class Barred(NamedTuple):
    """User u may not get `indices[indptr[u]:indptr[u + 1]]`, and nobody an item not `allowed`."""

    indptr: Rows
    indices: Rows
    allowed: Mask


class Tiles(NamedTuple):
    """Item factors in tiles, the most promising first, with bounds on all from each tile on."""

    factors: Floats
    """Row `tile × rank + factor` has that factor of the tile's items."""
    bias: Floats
    item_at: Rows
    place_of: Rows
    most_norm: Floats
    most_bias: Floats
    least_item: Rows


def empty_lists(users: int, n: int) -> Lists:
    return Lists(np.full((users, n), -1, np.int32), np.full((users, n), -np.inf, np.float32))


def tiled(factors: Floats, bias: Floats, norms: Floats) -> Tiles:
    """Lay items out for `best_products`."""
    (items, rank), count = factors.shape, -(-len(factors) // TILE)
    # The margin covers the rounding of a float32 dot product.
    norm = norms * np.float32(1.001)
    # Training balances the two sides, so a user's vector is about as long as an item's.
    order = np.argsort(-(norms.mean() * norm + bias), kind="stable").astype(np.int32)
    place_of = np.empty_like(order)
    place_of[order] = np.arange(items)
    slots = np.pad(order, (0, count * TILE - items), mode="edge").reshape(count, TILE)
    packed = aligned(count * rank, TILE)
    for into, some in zip(
        blocks(packed.reshape(count, rank, TILE), 32), blocks(slots, 32), strict=True
    ):
        into[:] = factors[some].transpose(0, 2, 1)

    def onwards(extreme: np.ufunc, values: np.ndarray) -> np.ndarray:
        return extreme.accumulate(extreme.reduce(values, axis=1)[::-1])[::-1].copy()

    bounds = onwards(np.maximum, norm[slots]), onwards(np.maximum, bias[slots])
    return Tiles(packed, bias[slots], order, place_of, *bounds, onwards(np.minimum, slots))


@kernel
def best_scores(scores: Floats, users: Rows, barred: Barred, lists: Lists) -> None:
    """Fill `lists` from a row of `scores` for each user, which is overwritten."""
    for row, user in enumerate(users):
        for entry in range(barred.indptr[user], barred.indptr[user + 1]):
            scores[row, barred.indices[entry]] = -np.inf
        worst, mine = -np.inf, scores[row]
        for item in range(len(mine)):
            if mine[item] > worst and barred.allowed[item]:
                offer(lists.items, lists.scores, row, item, mine[item])
                worst = lists.scores[row, 0]
    sort_heaps(lists.items, lists.scores)


@kernel
def best_products(factors: Floats, users: Rows, tiles: Tiles, barred: Barred, lists: Lists) -> None:
    """Fill `lists` by the dot product plus the item's bias.

    Exact, though most users stop early: when no item that is left could enter their list.
    """
    rank, count = factors.shape[1], len(tiles.bias)
    items, scores = lists.items, lists.scores
    allowed = np.zeros(count, np.uint64)
    for place, item in enumerate(tiles.item_at):
        allowed[place // TILE] |= np.uint64(barred.allowed[item]) << np.uint64(place % TILE)
    block = min(_USERS, len(users))
    seen = np.zeros((block, count), np.uint64)
    norm, active = np.empty(block, np.float32), np.empty(block + 3, np.int64)
    found = np.empty((4, TILE), np.float32)

    for first in range(0, len(users), _USERS):
        live = size = min(_USERS, len(users) - first)
        for slot in range(size):
            active[slot], total = slot, np.float32(0)
            for factor in factors[users[first + slot]]:
                total += factor * factor
            norm[slot] = np.sqrt(total)
        _flip(seen, users[first : first + size], barred, tiles.place_of)

        for tile in range(count):
            kept = 0
            for slot in active[:live]:
                reach = norm[slot] * tiles.most_norm[tile] + tiles.most_bias[tile]
                row = first + slot
                active[kept] = slot
                kept += beats(reach, tiles.least_item[tile], scores[row, 0], items[row, 0])
            if not (live := kept):
                break
            active[live : live + 3] = active[live - 1]
            for group in range(0, live, 4):
                p0 = factors[users[first + active[group]]]
                p1 = factors[users[first + active[group + 1]]]
                p2 = factors[users[first + active[group + 2]]]
                p3 = factors[users[first + active[group + 3]]]
                s0 = s1 = s2 = s3 = full(0, _WIDTH)
                for factor in range(rank):
                    q = load(tiles.factors, tile * rank + factor, _WIDTH)
                    s0, s1 = s0 + p0[factor] * q, s1 + p1[factor] * q
                    s2, s3 = s2 + p2[factor] * q, s3 + p3[factor] * q
                bias = load(tiles.bias, tile, _WIDTH)
                store(found, 0, s0 + bias)
                store(found, 1, s1 + bias)
                store(found, 2, s2 + bias)
                store(found, 3, s3 + bias)
                for member in range(min(4, live - group)):
                    slot = active[group + member]
                    row = first + slot
                    lanes = at_least(load(found, member, _WIDTH), scores[row, 0])
                    lanes &= allowed[tile] & ~seen[slot, tile]
                    while lanes:
                        lane = np.int64(trailing_zeros(lanes))
                        lanes &= lanes - np.uint64(1)
                        item, score = tiles.item_at[tile * TILE + lane], found[member, lane]
                        if beats(score, item, scores[row, 0], items[row, 0]):
                            offer(items, scores, row, item, score)
        _flip(seen, users[first : first + size], barred, tiles.place_of)
    sort_heaps(items, scores)


@kernel
def _flip(seen: NDArray[np.uint64], users: Rows, barred: Barred, place_of: Rows) -> None:
    """Toggle the bit of each item that is barred to each of the users."""
    for slot, user in enumerate(users):
        for item in barred.indices[barred.indptr[user] : barred.indptr[user + 1]]:
            place = np.uint64(place_of[np.uint32(item)])
            seen[slot, place // np.uint64(TILE)] ^= np.uint64(1) << place % np.uint64(TILE)


@kernel
def beats(score: float, item: int, other_score: float, other_item: int) -> bool:
    return (score > other_score) | ((score == other_score) & (item < other_item))


@kernel
def offer(items: Rows, scores: Floats, row: int, item: int, score: float) -> None:
    """Replace the worst of a list, which is a heap with the worst first."""
    _sink(items, scores, row, items.shape[1], item, score)


@kernel
def _sink(items: Rows, scores: Floats, row: int, size: int, item: int, score: float) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        other = min(child + 1, size - 1)
        child += beats(scores[row, child], items[row, child], scores[row, other], items[row, other])
        if not beats(score, item, scores[row, child], items[row, child]):
            break
        items[row, place], scores[row, place] = items[row, child], scores[row, child]
        place = child
    items[row, place], scores[row, place] = item, score


@kernel
def sort_heaps(items: Rows, scores: Floats) -> None:
    """Turn each heap into a list with the best first."""
    for row in range(len(items)):
        for end in range(items.shape[1] - 1, 0, -1):
            item, score = items[row, end], scores[row, end]
            items[row, end], scores[row, end] = items[row, 0], scores[row, 0]
            _sink(items, scores, row, end, item, score)
