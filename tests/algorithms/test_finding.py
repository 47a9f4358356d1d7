import pytest

from recsys import RecsysError
from recsys.algorithms import create, find
from recsys.data.synthetic import synthetic
from recsys.errors import TooLargeError


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("alz", {}, "Did you mean 'als'"),
        ("als", {"factor": 3}, "Did you mean 'factors'"),
        ("als", {"factors": 0}, "als factors=0: Input should be greater"),
        ("als", {"reg": float("nan")}, "finite"),
        ("missing.py", {}, "Cannot import the model missing.py"),
        ("json.decoder", {}, "must define one Algorithm"),
    ],
)
def test_a_mistake_is_named(name, params, message):
    with pytest.raises(RecsysError, match=message):
        create(name, **params)


def test_a_model_is_found_by_its_module():
    assert find("recsys.algorithms.als") is find("ALS")


def test_a_model_that_cannot_fit_in_memory_is_refused():
    class Greedy(find("als")):
        def memory(self, train):
            return 2.0**50

    with pytest.raises(TooLargeError, match=r"needs about .* GiB.*fewer factors"):
        Greedy().check(synthetic(5, 5, 10))
