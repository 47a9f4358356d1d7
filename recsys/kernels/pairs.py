"""Scores of single pairs under a factor model."""

import numpy as np

from recsys.arrays import Floats, Rows
from recsys.kernels import kernel


@kernel
def products(
    user: Rows, item: Rows, user_factors: Floats, item_factors: Floats, out: Floats
) -> None:
    """The dot product for each pair; zero where either row is -1."""
    for pair in range(len(user)):
        total = np.float32(0)
        if user[pair] >= 0 and item[pair] >= 0:
            p, q = user_factors[user[pair]], item_factors[item[pair]]
            for factor in range(len(p)):
                total += p[factor] * q[factor]
        out[pair] = total
