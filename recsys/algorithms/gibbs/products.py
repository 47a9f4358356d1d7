"""The sum of many products P Qᵀ, kept as one such product of bounded rank."""

import numpy as np
import scipy.linalg

from recsys.arrays import Doubles, Floats

_BUFFER = 1 << 25
"""Numbers held before they are compressed."""


class ProductSum:
    def __init__(self, weights: tuple[Doubles, Doubles], step: int, terms: int, rank: int) -> None:
        """For about `terms` products of rank `step`. An entry's error counts by its row's and
        its column's weight."""
        self.scales: list[Floats] = [
            np.sqrt(weight, dtype=np.float32)[:, None] for weight in weights
        ]
        self.rank, self.used = rank, 0
        room = self.columns(sum(map(len, weights)), step, terms, rank)
        self.stacks = [np.empty((room, len(weight)), np.float32) for weight in weights]

    @staticmethod
    def columns(rows: int, step: int, terms: int, rank: int) -> int:
        return rank + step * min(max(_BUFFER // (rows * max(step, 1)), 6), terms)

    def add(self, p: Floats, q: Floats) -> None:
        if self.used + p.shape[1] > len(self.stacks[0]):
            compressed, self.used = self.factors(), 0
            self.add(*compressed)
        for stack, factors, scale in zip(self.stacks, (p, q), self.scales, strict=True):
            np.multiply(factors.T, scale.T, out=stack[self.used : self.used + p.shape[1]])
        self.used += p.shape[1]

    def factors(self) -> tuple[Floats, Floats]:
        """By subspace iteration, from the earliest columns, which hold the last compression."""
        left, right = (stack[: self.used] for stack in self.stacks)
        if self.used <= self.rank:
            return left.T / self.scales[0], right.T / self.scales[1]
        basis = _orthonormal(right[: self.rank].T)
        basis = _orthonormal(right.T @ (left @ _orthonormal(left.T @ (right @ basis))))
        p = left.T @ (right @ basis)
        energy, rotation = np.linalg.eigh((p.T @ p).astype(np.float64))
        balance = energy.clip(1e-12) ** 0.25
        p, q = p @ np.float32(rotation / balance), basis @ np.float32(rotation * balance)
        return p / self.scales[0], q / self.scales[1]


def _orthonormal(columns: Floats) -> Floats:
    return np.asarray(scipy.linalg.qr(columns, mode="economic", check_finite=False)[0])
