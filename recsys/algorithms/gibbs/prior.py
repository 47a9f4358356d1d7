"""The learned prior of one side, as in Macau (Simm et al., 2017).

x ~ N(Bᵀf, Λ⁻¹)      a row of B in group g ~ N(0, (λ_g Λ)⁻¹)      Λ ~ Wishart      λ_g ~ χ²₁
"""

import numpy as np
from scipy.linalg import blas, lapack

from recsys.algorithms.gibbs.traits import Traits
from recsys.arrays import Floats, Mask
from recsys.kernels.simd import aligned

_FIRST_PENALTY = 30.0


class Prior:
    def __init__(self, traits: Traits, rated: Mask, rank: int) -> None:
        """Only the `rated` rows inform it."""
        self.values, self.group, self.rated = traits.values, traits.group, rated[:, None]
        # Traits can be collinear, and float32 would lose a small λ in the sums.
        parts = np.array_split(np.flatnonzero(rated), 1 + len(rated) // 10_000)
        blocks = (self.values[part].astype(np.float64) for part in parts)
        self.gram = np.asfortranarray(sum(block.T @ block for block in blocks))
        self.widths = np.bincount(self.group)
        self.penalty = np.r_[1, np.full(len(self.widths) - 1, _FIRST_PENALTY)]
        self.rank, self.freedom = rank, rated.sum() + rank - np.arange(rank)
        # In units of the ratings' deviation, and weak: the data soon outweigh it.
        self.scatter = 0.1 * np.sqrt(rank) * np.eye(rank)
        self.below = np.tri(rank, k=-1)
        self.pull = aligned(len(rated), rank)
        self.precision = np.eye(rank + -rank % 4, self.pull.shape[1], dtype=np.float32)
        self.precision[:rank, :rank] *= 2 * np.sqrt(rank)

    def draw(self, drawn: Floats, rng: np.random.Generator) -> None:
        """Λ with B integrated out, then B, then each λ."""
        rank, x = self.rank, drawn[:, : self.rank] * self.rated
        ridged = self.gram.copy(order="F")
        ridged[np.diag_indices_from(ridged)] += self.penalty[self.group]
        lower = lapack.dpotrf(ridged, lower=True, overwrite_a=True)[0]
        explained = blas.dtrsm(1, lower, self.values.T @ x, lower=True)
        left = lapack.dpotrf(x.T @ x - explained.T @ explained + self.scatter)[0]

        # Bartlett's decomposition: Λ = root rootᵀ.
        bartlett = rng.standard_normal((rank, rank)) * self.below
        np.fill_diagonal(bartlett, np.sqrt(rng.chisquare(self.freedom)))
        root = blas.dtrsm(1, left, bartlett)
        shaken = explained @ root + rng.standard_normal(explained.shape)
        white = blas.dtrsm(1, lower, shaken, lower=True, trans_a=True)  # B root

        energy = np.bincount(self.group, np.square(white).sum(axis=1))
        self.penalty[1:] = (rng.chisquare(self.widths * rank + 1) / (energy + 1))[1:]
        self.precision[:rank, :rank] = root @ root.T
        self.pull[:, :rank] = self.values @ (white @ root.T).astype(np.float32)
