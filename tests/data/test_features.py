import numpy as np
import pandas as pd
import pytest

from recsys.data.features import features
from recsys.data.ids import IdIndex


def cosines(**columns):
    table = pd.DataFrame(columns).rename(index=str)
    vectors = features(table, IdIndex(table.index.to_numpy(object))).toarray()
    return vectors @ vectors.T


def test_rows_follow_the_index_and_rare_labels_weigh_more():
    table = pd.DataFrame({"tags": ["a", "A | b", "a|b|mine", "b"]}, index=["x", "y", "z", "other"])
    found = features(table, IdIndex(np.array(["z", "missing", "x", "y"], object))).toarray()
    both = np.log([5 / 3, 5 / 2]) / np.linalg.norm(np.log([5 / 3, 5 / 2]))
    np.testing.assert_allclose(found, [both, [0, 0], [1, 0], both], rtol=1e-6)


@pytest.mark.parametrize(
    "column",
    [
        {"title": ["Été Noir", "L'été", "Hiver", None]},
        {
            "plot": [
                "one two three four five six",
                "six is more than two or so",
                "a b c d e f",
                None,
            ]
        },
    ],
    ids=["titles", "prose"],
)
def test_text_is_matched_by_its_words(column):
    assert cosines(**column)[0].tolist() == pytest.approx([1, 1, 0, 0])


def test_nearer_numbers_are_more_alike_whatever_their_unit():
    years = np.r_[np.arange(1960.0, 2020), np.nan, np.inf]
    found = cosines(year=years)
    assert found[0, 1] > found[0, 5] > found[0, 9] > found[0, 40] == 0
    assert not found[60:].any()
    np.testing.assert_allclose(cosines(year=1e6 * years - 7), found, atol=1e-5)


@pytest.mark.parametrize("table", [None, pd.DataFrame({"title": [None], "age": [np.nan]}, ["a"])])
def test_nothing_known_gives_no_terms(table):
    assert features(table, IdIndex.of("ab")).shape == (2, 0)
