"""The state of the sampler, in units of the ratings' deviation, and one sweep over it."""

import numpy as np

from recsys.algorithms.base import Context
from recsys.algorithms.gibbs.prior import Prior
from recsys.algorithms.gibbs.traits import Traits
from recsys.arrays import Floats, Rows, Sparse, Times
from recsys.data.interactions import Interactions
from recsys.kernels.gibbs import Drawn, Given, draw_effects, draw_rows, measure
from recsys.kernels.simd import aligned, width_of
from recsys.scorers.item_weights import row_of
from recsys.scorers.posterior import Periods
from recsys.workers import Workers, bands

PERIODS = (86_400_000, 600_000, 1000)
"""In milliseconds: a day, a sitting, and a page of ratings sent together."""
USER_FIRMNESS, ITEM_FIRMNESS = 7.0, 30.0
RELAX = -0.8
_WORTH_A_THREAD = 100_000
_TYPICAL = 256


class Members:
    """The users or the items, and after them one that stands for any unknown one."""

    def __init__(
        self, ratings: Sparse, traits: Traits, rank: int, firmness: float, context: Context
    ) -> None:
        self.indptr = np.append(ratings.indptr, ratings.nnz).astype(np.int32)
        self.indices = np.asarray(ratings.indices, np.int32)
        self.counts, self.rank, self.firmness = np.diff(self.indptr), rank, firmness
        self.prior = Prior(traits, self.counts > 0, rank)
        size = len(self.counts)
        start, normal, means, self.design = (aligned(size, rank) for _ in range(4))
        start[:, :rank] = 0.1 * context.rng.standard_normal((size, rank), np.float32)
        chi2, trust = np.ones((2, size), np.float32)
        self.rows = Drawn(self.prior.pull, normal, chi2, start, means, trust)
        evenly = np.linspace(0, ratings.nnz, _TYPICAL, endpoint=False)
        self.typical = np.searchsorted(self.indptr, evenly, side="right") - 1
        """The rows of a sample of the ratings."""
        pieces = min(4 * context.workers.threads, 1 + (ratings.nnz + 32 * size) // _WORTH_A_THREAD)
        self.bands = [
            (self.indptr[band.start : band.stop + 1], Drawn(*(part[band] for part in self.rows)))
            for band in bands(self.indptr + 28 * np.arange(size + 1), pieces)
        ]

    def given(self, other: "Members", precision: float, relax: float) -> Given:
        """`precision` is that of a rating whose user and item have a trust of 1."""
        other.design[:] = other.rows.vectors
        other.design[:, 0] = 1
        trust = other.rows.trust * np.float32(precision)
        bias = other.rows.vectors[:, 0].copy()
        return Given(other.design, bias, trust, self.prior.precision, self.firmness, relax)

    def draw(self, targets: Floats, given: Given, context: Context) -> None:
        context.rng.standard_normal(dtype=np.float32, out=self.rows.normal)
        self.rows.normal[:, self.rank :] = 0
        self.rows.chi2[:] = context.rng.chisquare(self.firmness + self.counts)
        width = width_of(self.design)
        context.workers.map(
            lambda band: draw_rows(band[0], self.indices, targets, band[1], given, width),
            self.bands,
        )

    def errors(self, targets: Floats, given: Given, workers: Workers) -> tuple[Floats, Floats]:
        """Each entry's error and precision."""
        found, width = (np.empty_like(targets), np.empty_like(targets)), width_of(self.design)
        workers.map(
            lambda band: measure(band[0], self.indices, targets, band[1], given, *found, width),
            self.bands,
        )
        return found


class Shifts:
    """One for each user and each period of one length in which they rated."""

    def __init__(self, user: Rows, time: Times, length: int) -> None:
        first, last = int(time.min() // length), int(time.max() // length)
        self.periods = Periods(length, first, last - first + 1)
        self.keys, group = np.unique(self.periods.keys(user, time), return_inverse=True)
        self.group = group.astype(np.int32)
        self.values, self.means = np.zeros((2, len(self.keys)), np.float32)
        self.precision, self.variance = 50.0, 0.0

    def draw(
        self, errors: Floats, precisions: Floats, targets: Floats, rng: np.random.Generator
    ) -> None:
        normal = rng.standard_normal(len(self.keys), np.float32)
        self.means, sure = draw_effects(
            self.group, errors, precisions, targets, self.values, self.precision, normal
        )
        self.variance = float(np.reciprocal(sure).mean())
        self.precision = rng.chisquare(len(sure) + 1) / float(self.values @ self.values + 0.02)


class Chain:
    def __init__(
        self, train: Interactions, targets: Floats, users: Members, items: Members, timed: bool
    ) -> None:
        """`targets` are in the order of `train.by_user`. The shifts are taken off them."""
        self.users, self.items, self.targets = users, items, targets
        self.item_order = np.argsort(users.indices, kind="stable")
        self.item_targets = targets[self.item_order]
        self.shifts = _shifts(train) if timed else []
        self.precision, self.sweeps = 1.5, 0
        # The side with more rows is the less certain. Drawn last, its noise can be averaged out.
        self.order = (items, users) if len(users.counts) > len(items.counts) else (users, items)

    def sweep(self, context: Context) -> float:
        """Draw everything once. Returns the mean squared error, weighted by trust."""
        rng, relax = context.rng, RELAX if self.sweeps > 1 else 0.0
        for side, other in (self.order, self.order[::-1]):
            if self.sweeps:
                side.prior.draw(side.rows.vectors, rng)
            targets = self.targets if side is self.users else self.item_targets
            side.draw(targets, side.given(other, self.precision, relax), context)
        given = self.users.given(self.items, self.precision, relax)
        errors, precisions = self.users.errors(self.targets, given, context.workers)
        for shifts in self.shifts:
            shifts.draw(errors, precisions, self.targets, rng)
        if self.shifts:
            self.targets.take(self.item_order, out=self.item_targets, mode="clip")
        misfit = float((errors * precisions) @ errors) / self.precision
        # As if a few more ratings had a variance of 1, so that an exact fit stays finite.
        extra = 1 + len(self.targets) / 1000
        self.precision = rng.chisquare(len(self.targets) + extra) / (misfit + extra)
        self.sweeps += 1
        return misfit / len(self.targets)


def _shifts(train: Interactions) -> list[Shifts]:
    """For each length of period that tells more ratings apart than the longer ones do."""
    if train.time is None:
        return []
    user, time = row_of(train.by_user), train.time[np.argsort(train.pairs())]
    kept: list[Shifts] = []
    for length in PERIODS:
        shifts = Shifts(user, time, length)
        if len(shifts.keys) > (len(kept[-1].keys) if kept else len(train.users)):
            kept.append(shifts)
    return kept
