from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from surprise import Dataset, KNNBaseline, Reader

import recsys
from recsys.data.synthetic import synthetic
from recsys.errors import TooLargeError
from tests.algorithms.dense import from_dense, ratings


def test_predictions_are_the_librarys_own_for_unrated_and_unknown_ids_too():
    data = ratings(60, 40)
    catalogue = pd.DataFrame(index=data.items.ids)
    data = replace(data, item_attributes=catalogue).select(data.item != 3)
    own_data = Dataset.load_from_df(data.to_frame(), Reader(rating_scale=data.scale))
    options = {"name": "pearson_baseline", "user_based": False}
    library = KNNBaseline(5, sim_options=options, verbose=False).fit(own_data.build_full_trainset())

    pairs = [(user, item) for user in [*data.users.ids, "new"] for item in [*data.items.ids, "new"]]
    found = recsys.fit("surprise-knn", data, neighbours=5).predict(*zip(*pairs, strict=True))
    np.testing.assert_allclose(found, [library.predict(*pair).est for pair in pairs], atol=1e-5)


def test_it_is_refused_where_all_the_similarities_cannot_fit(monkeypatch):
    monkeypatch.setattr("recsys.machine.free_memory", lambda: 2**30)
    with pytest.raises(TooLargeError, match=r"surprise-knn needs.*--top-items"):
        recsys.fit("surprise-knn", synthetic(2000, 20_000, 30_000))


def test_equal_ratings_get_a_reason_and_not_the_librarys_division_by_zero():
    with pytest.raises(recsys.RecsysError, match="do not vary"):
        recsys.fit("surprise-knn", from_dense(np.full((3, 3), 4.0)))
