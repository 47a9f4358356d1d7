import numpy as np
import pytest

import recsys
from recsys.algorithms import Context, create
from recsys.data.synthetic import synthetic
from recsys.kernels.descent import Step, deal, descend
from recsys.kernels.simd import padded, width_of
from recsys.training import train

DATA = synthetic(60, 45, 900, seed=1)


def dealt(blocks):
    matrix = DATA.by_user
    block_of_item = (np.arange(matrix.shape[1]) * blocks // matrix.shape[1]).astype(np.int32)
    return *deal(matrix.indptr, matrix.indices, matrix.data, block_of_item, 0, 7), block_of_item


def test_dealing_puts_each_rating_in_its_block_once_and_shuffles():
    ratings, starts, block_of_item = dealt(4)
    found = zip(ratings[:, 0], ratings[:, 1], ratings[:, 2].view(np.float32), strict=True)
    assert sorted(found) == sorted(zip(DATA.user, DATA.item, DATA.value, strict=True))
    np.testing.assert_array_equal(
        block_of_item[ratings[:, 1]], np.repeat(range(4), np.diff(starts))
    )
    assert abs(np.corrcoef(ratings[: starts[1], 0], range(starts[1]))[0, 1]) < 0.25


@pytest.mark.parametrize("absolute", [0.0, 1.0])
def test_stochastic_steps_are_the_textbook_updates(absolute):
    ratings, rng = dealt(1)[0], np.random.default_rng(0)
    p, q = (rng.normal(0, 0.1, (n, 5)) for n in DATA.shape)
    bu, bi = (np.zeros(n) for n in DATA.shape)
    ours = [padded(p), bu.astype(np.float32), padded(q), bi.astype(np.float32)]
    descend(ratings, *ours, Step(0.02, 0.1, 0.02, 0.1, 3.5, absolute), width_of(ours[0]))

    for (u, i, _), r in zip(ratings, ratings[:, 2].view(np.float32), strict=True):
        e = r - 3.5 - bu[u] - bi[i] - p[u] @ q[i]
        e = np.sign(e) if absolute else e
        bu[u], bi[i] = bu[u] + 0.02 * (e - 0.1 * bu[u]), bi[i] + 0.02 * (e - 0.1 * bi[i])
        p[u], q[i] = p[u] + 0.02 * (e * q[i] - 0.1 * p[u]), q[i] + 0.02 * (e * p[u] - 0.1 * q[i])
    for found, expected in zip(
        (ours[0][:, :5], ours[1], ours[2][:, :5], ours[3]), (p, bu, q, bi), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_full_batch_step_follows_the_mean_gradient(loss):
    first, second = (
        recsys.fit(
            "sgd", DATA, factors=4, batch="full", loss=loss, lr=0.2, reg=0.1, epochs=epochs
        ).scorer
        for epochs in (1, 2)
    )
    dense, sigma = DATA.by_user.toarray(), DATA.value.std()
    error = (dense - first.scores(np.arange(len(dense)))) / sigma
    error = (np.sign(error) if loss == "absolute" else error) * (dense > 0)
    p, q, n = first.users.factors, first.items.factors, (dense > 0).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(second.users.factors, p + 0.2 * (error @ q / n - 0.1 * p), atol=1e-5)


def test_the_loss_falls():
    epochs = []
    train(create("sgd"), DATA, Context(on_epoch=epochs.append))
    assert epochs[-1].loss < 0.8 * epochs[0].loss


@pytest.mark.parametrize("name", ["sgd", "surprise-svd"])
def test_too_high_a_learning_rate_is_an_error_that_names_it(name):
    with pytest.raises(recsys.RecsysError, match="lr=3 is too high"):
        recsys.fit(name, DATA, lr=3)
