import pytest

from recsys.workers import Workers


def test_results_keep_their_order_and_calls_may_nest():
    workers = Workers(3)
    found = workers.map(lambda n: sum(workers.map(lambda m: m, range(n))), range(50))
    assert found == [n * (n - 1) // 2 for n in range(50)]


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Workers(2).map(lambda n: 1 / (n - 700), range(1000))
