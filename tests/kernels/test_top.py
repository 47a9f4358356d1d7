import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from recsys.kernels.top import Barred, best_products, best_scores, empty_lists, tiled


@given(
    users=st.integers(1, 300),
    items=st.integers(1, 400),
    rank=st.integers(0, 9),
    n=st.integers(1, 30),
    seed=st.integers(0, 99),
)
def test_both_kernels_give_the_lists_of_a_full_sort(users, items, rank, n, seed):
    rng = np.random.default_rng(seed)
    # Small whole numbers: products are exact, and ties are many.
    p = rng.integers(-2, 3, (users, rank)).astype(np.float32)
    q = (rng.integers(-2, 3, (items, rank)) * rng.integers(0, 4, (items, 1))).astype(np.float32)
    bias = rng.integers(-3, 4, items).astype(np.float32)
    seen, allowed = rng.random((users, items)) < rng.random((users, 1)), rng.random(items) < 0.8
    asked = rng.integers(users, size=users, dtype=np.int32)
    barred = Barred(csr_array(seen).indptr, csr_array(seen).indices, allowed)

    scores = (p @ q.T + bias)[asked]
    masked = np.where(~seen[asked] & allowed, scores, -np.inf)
    masked = np.pad(masked, ((0, 0), (0, n)), constant_values=-np.inf)
    order = np.argsort(-masked, axis=1, kind="stable")[:, :n]
    best = np.take_along_axis(masked, order, axis=1)

    fused, plain = empty_lists(users, n), empty_lists(users, n)
    best_products(p, asked, tiled(q, bias, np.linalg.norm(q, axis=1)), barred, fused)
    best_scores(scores, asked, barred, plain)
    for lists in (fused, plain):
        np.testing.assert_array_equal(lists.items, np.where(best > -np.inf, order, -1))
        np.testing.assert_array_equal(lists.scores, best)
