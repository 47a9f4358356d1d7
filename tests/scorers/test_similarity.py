import numpy as np
import pytest
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_array, csr_matrix, random_array

from recsys.scorers.similarity import Candidates
from recsys.workers import Workers


@pytest.mark.filterwarnings("ignore:Method expects CSR")
@pytest.mark.parametrize("keep", [1, 20, 300])
@pytest.mark.parametrize("density", [0.005, 0.2])
def test_cosine_neighbours_are_those_of_implicit_nearest_first(keep, density):
    matrix = random_array((400, 600), density=density, format="csr", dtype=np.float32, rng=0)
    found = Candidates(matrix, keep).of_each_other(Workers(2))
    # implicit counts each item among its own neighbours.
    library = CosineRecommender(K=keep + 1)
    library.fit(csr_matrix(matrix), show_progress=False)
    expected = np.sort(library.similarity.toarray() * (1 - np.eye(600)))[:, -keep:]
    # Items with one and the same user tie, so compare each row's values, then their places.
    np.testing.assert_allclose(np.sort(found.toarray())[:, -keep:], expected, atol=1e-6)
    columns = matrix.toarray() / np.linalg.norm(matrix.toarray(), axis=0).clip(1e-9)
    rows = np.arange(600).repeat(np.diff(found.indptr))
    np.testing.assert_allclose(found.data, (columns.T @ columns)[rows, found.indices], atol=1e-6)
    assert np.diff(found.indptr).max() <= keep
    assert (np.diff(found.data)[np.diff(rows) == 0] <= 0).all()


def test_many_equal_similarities_fill_each_list_without_the_item_itself():
    found = Candidates(csr_array(np.ones((3, 500), np.float32)), 5).of_each_other(Workers(1))
    assert (np.count_nonzero(found.toarray(), axis=1) == 5).all()
    assert not found.diagonal().any()
