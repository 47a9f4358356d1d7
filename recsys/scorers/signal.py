"""What a ranking model learns from: a positive weight for each thing that a user did."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array

from recsys.arrays import Floats, Sparse, with_values
from recsys.data.interactions import Interactions
from recsys.scorers.stored import Stored

SignalKind = Literal["seen", "liked", "value", "log"]


@dataclass(frozen=True, eq=False)
class Signal(Stored):
    kind: SignalKind = "seen"
    liked: float = -np.inf
    """The lowest value that counts as liked."""
    shift: float = 0.0
    """Added to the values, to make them positive."""

    @classmethod
    def of(cls, kind: SignalKind, train: Interactions) -> Self:
        if not (scale := train.scale):
            return cls(kind)
        # A scale such as 0 to 10 moves so that it starts at a quarter of its span, as 1 to 5 does.
        shift = 0 if scale.low > 0 else ((scale.high - scale.low) / 4 or 1) - scale.low
        return cls(kind, scale.liked, shift)

    def weights(self, values: Floats) -> Floats:
        if self.kind == "seen":
            return np.ones_like(values)
        if self.kind == "liked":
            return (values >= self.liked).astype(np.float32)
        positive = np.maximum(values + self.shift, 0)
        return np.asarray(np.log1p(positive) if self.kind == "log" else positive)

    def __call__(self, matrix: Sparse) -> Sparse:
        """The weights of the entries of `matrix`, less those that have none."""
        weights = self.weights(matrix.data)
        if (keep := weights > 0).all():
            return with_values(matrix, weights)
        indptr = np.r_[np.int32(0), np.cumsum(keep, dtype=np.int32)][matrix.indptr]
        return csr_array((weights[keep], matrix.indices[keep], indptr), shape=matrix.shape)
