"""The two objectives of alternating least squares. Folding in is one half-step of training."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recsys.arrays import Floats, Rows, Sparse
from recsys.kernels.least_squares import Fixed, solve
from recsys.kernels.simd import aligned, width_of
from recsys.scorers.factors import Factors, FoldIn, Side
from recsys.scorers.signal import Signal

TO_CONVERGENCE = 200
"""Conjugate-gradient steps that count as an exact solution. Most rows stop far sooner."""


@dataclass(frozen=True, eq=False)
class LeastSquares(FoldIn):
    implicit: ClassVar[bool]

    @abstractmethod
    def entries(self, matrix: Sparse) -> Sparse:
        """What the solver reads: ratings, or confidence weights."""

    @abstractmethod
    def penalty(self, entries: Sparse) -> Floats:
        """On each row's squared norm."""

    def bias_penalty(self) -> float:
        return np.inf

    def users(self, model: Factors, history: Sparse) -> Side:
        turned, energy, rotation = model.items.principal
        bias_reg = self.bias_penalty()
        fixed = Fixed(turned, model.items.bias + model.offset, energy, self.implicit, bias_reg)
        entries, (count, rank) = self.entries(history), (history.shape[0], len(rotation))
        factors, bias = aligned(count, rank), np.zeros(count, np.float32)
        problem = entries.indptr, entries.indices, entries.data
        own = factors, bias, self.penalty(entries)
        solve(*problem, *own, fixed, TO_CONVERGENCE, width_of(factors))
        return Side((factors @ rotation.T)[:, : model.items.factors.shape[1]], bias)


@dataclass(frozen=True, eq=False)
class Ridge(LeastSquares):
    """Σ (r − score)² + reg (n + prior) ‖p‖² + bias_reg b², for a user with n ratings."""

    implicit = False

    reg: float = 1.0
    prior: float = 0.0
    bias_reg: float = np.inf
    exact: bool = False
    """Whether the model's own users were solved this way too, so that it explains their scores."""

    def entries(self, matrix: Sparse) -> Sparse:
        return matrix

    def penalty(self, entries: Sparse) -> Floats:
        return _positive(self.reg * (np.diff(entries.indptr) + self.prior))

    def bias_penalty(self) -> float:
        return max(float(self.bias_reg), 1e-6)

    def contributions(self, model: Factors, history: Sparse, items: Rows) -> Floats | None:
        if not self.exact:
            return None
        # The bias is one more factor, which is 1 for every item.
        rated, asked = (
            np.c_[model.items.factors[rows], np.ones(len(rows))]
            for rows in (history.indices, items)
        )
        ridge = np.full(rated.shape[1], self.penalty(history)[0], np.float64)
        ridge[-1] = min(self.bias_penalty(), 1e30)
        surprise = history.data - model.offset - model.items.bias[history.indices]
        return _shares(rated.T @ rated + np.diag(ridge), asked, rated, surprise)


@dataclass(frozen=True, eq=False)
class Confidence(LeastSquares):
    """Σ over all items of c (seen − score)² + reg (mean c)^nu ‖p‖².

    c is 1 where there is no signal, and base + alpha × signal elsewhere.
    """

    implicit = True

    signal: Signal
    alpha: float
    reg: float
    nu: float = 0.0
    base: float = 1.0
    exact: bool = False
    """As for `Ridge`."""

    def entries(self, matrix: Sparse) -> Sparse:
        entries = self.signal(matrix)
        entries.data *= self.alpha
        entries.data += self.base - 1
        return entries

    def penalty(self, entries: Sparse) -> Floats:
        rows, columns = entries.shape
        confidence = 1 + entries.sum(axis=1) / columns if self.nu else np.ones(rows)
        return _positive(self.reg * confidence**self.nu)

    def contributions(self, model: Factors, history: Sparse, items: Rows) -> Floats | None:
        if not self.exact:
            return None
        turned, energy, _ = model.items.principal
        rated, weight = turned[history.indices], self.signal.weights(history.data)
        confidence = np.where(weight > 0, self.base + self.alpha * weight, 1)
        ridge = energy.astype(np.float64) + self.penalty(self.entries(history))[0]
        normal = np.diag(ridge) + ((confidence - 1) * rated.T) @ rated
        return _shares(normal, turned[items], rated, confidence * (weight > 0))


def _positive(penalty: np.ndarray) -> Floats:
    """Even with no penalty the equations must have one solution."""
    return np.asarray(np.maximum(penalty, 1e-6), np.float32)


def _shares(normal: np.ndarray, asked: Floats, rated: Floats, targets: np.ndarray) -> Floats:
    return np.asarray(np.linalg.solve(normal, asked.T).T @ rated.T * targets, np.float32)
