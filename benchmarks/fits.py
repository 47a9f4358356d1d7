"""Fitting. Each side starts from three columns of row numbers and values."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import recsys
from benchmarks.datasets import fresh, held_out, matrix, parts, rmse
from benchmarks.race import THREADS, Race, Side
from recsys.algorithms.surprise_baselines import trainset

CASES = (("ml-1m", 64), ("dense 1M", 50), ("sparse 3M", 32), ("sparse 3M", 71))
ALPHA, REG, EPOCHS = 4.0, 30.0, 15


def ours(model: str, name: str, **params: Any) -> Side:
    return Side(
        lambda: recsys.fit(model, fresh(parts(name)[0]), threads=THREADS, **params),
        lambda fitted: rmse(name, fitted.ratings(*held_out(name)[:2])),
    )


def first_to_reach(target: float, sides: Iterable[tuple[str, Side]]) -> tuple[str, Side]:
    """The first, and so the cheapest, whose RMSE is as low; else the last."""
    for setting, side in sides:
        if side.quality(side.run()) <= target:
            return setting, side
    return setting, side


def ials_loss(name: str, p: np.ndarray, q: np.ndarray) -> float:
    train = parts(name)[0]
    blocks = np.array_split(np.arange(len(train)), 50)
    scores = np.concatenate(
        [np.einsum("ij,ij->i", p[train.user[b]], q[train.item[b]]) for b in blocks]
    )
    p, q, scores = (array.astype(np.float64) for array in (p, q, scores))
    seen = ((1 + ALPHA) * (1 - scores) ** 2 - scores**2).sum()
    return (((p.T @ p) * (q.T @ q)).sum() + seen + REG * ((p**2).sum() + (q**2).sum())) / len(train)


def implicit_als(name: str, rank: int) -> Any:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            rank, REG, iterations=EPOCHS, num_threads=THREADS, random_state=0
        )
        model.fit(matrix(parts(name)[0], 1 + ALPHA), show_progress=False)
    return model


def irspack_als(name: str, rank: int) -> Any:
    from irspack import IALSRecommender

    seen = matrix(parts(name)[0], ALPHA)
    settings = {"alpha0": 1.0, "reg": REG, "nu": 0.0, "loss_type": "ORIGINAL"}
    return IALSRecommender(seen, rank, **settings, train_epochs=EPOCHS, n_threads=THREADS).learn()


def ials() -> Iterator[Race]:
    for name, rank in CASES:
        loss = partial(ials_loss, name)
        mine = ours("ials", name, factors=rank, alpha=ALPHA, reg=REG, epochs=EPOCHS)._replace(
            quality=lambda m, loss=loss: loss(m.scorer.users.factors, m.scorer.items.factors)
        )
        race = partial(Race, f"`ials` fit, rank {rank}", name)
        of_implicit = Side(
            partial(implicit_als, name, rank),
            lambda m, loss=loss: loss(m.user_factors, m.item_factors),
        )
        yield race("implicit", 5, "loss", mine, of_implicit)
        of_irspack = Side(
            partial(irspack_als, name, rank),
            lambda m, loss=loss: loss(m.get_user_embedding(), m.get_item_embedding()),
        )
        yield race("irspack", 2.5, "loss", mine, of_irspack)


def cmfrec_als(name: str, rank: int) -> Side:
    from cmfrec import CMF

    def fit() -> Any:
        train = parts(name)[0]
        ratings = sparse.coo_matrix((train.value, (train.user, train.item)), shape=train.shape)
        settings = {"finalize_chol": False, "precompute_for_predictions": False, "use_float": True}
        with threadpool_limits(1, "blas"):
            return CMF(rank, [3, 3, 15, 15, 1, 1], niter=10, nthreads=THREADS, **settings).fit(
                ratings
            )

    return Side(fit, lambda model: rmse(name, model.predict(*held_out(name)[:2])))


def als() -> Iterator[Race]:
    for name, rank in CASES:
        mine = ours("als", name, factors=rank, epochs=10)
        yield Race(
            f"`als` fit, rank {rank}", name, "cmfrec", 5, "RMSE", mine, cmfrec_als(name, rank)
        )


def surprise_predictions(name: str, model: Any) -> np.ndarray:
    pairs = zip(*(column.tolist() for column in held_out(name)), strict=True)
    return np.array([prediction.est for prediction in model.test(pairs)])


def surprise_svd(name: str, rank: int) -> Side:
    from surprise import SVD

    return Side(
        lambda: SVD(rank, 20, random_state=0).fit(trainset(fresh(parts(name)[0]))),
        lambda model: rmse(name, surprise_predictions(name, model)),
    )


def libmf(name: str, rank: int, reg: float, epochs: int) -> Side:
    from libmf.mf import MF

    def fit() -> Any:
        train = parts(name)[0]
        penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": reg, "lambda_q2": reg}
        model = MF(k=rank, nr_threads=THREADS, nr_bins=8, nr_iters=epochs, quiet=True, **penalties)
        model.fit(np.stack([train.user, train.item, train.value], axis=1, dtype=np.float32))
        return model

    def quality(model: Any) -> float:
        user, item, _ = held_out(name)
        return rmse(name, np.einsum("ij,ij->i", model.p_factors()[user], model.q_factors()[item]))

    return Side(fit, quality)


def sgd() -> Iterator[Race]:
    for name, rank in (("ml-100k", 100), ("ml-1m", 100), ("dense 1M", 50), ("sparse 3M", 32)):
        mine = ours("sgd", name, factors=rank, epochs=20, lr=0.0125)
        yield Race(
            f"`sgd` fit, rank {rank}", name, "Surprise", 30, "RMSE", mine, surprise_svd(name, rank)
        )


def sgd_libmf() -> Iterator[Race]:
    for name, rank in (("ml-1m", 64), ("dense 1M", 50), ("sparse 3M", 32)):
        tried = [libmf(name, rank, reg, 20) for reg in (0.03, 0.05, 0.08, 0.12)]
        target, peer = min((side.quality(side.run()), side) for side in tried)
        ladder = (
            (n, ours("sgd", name, factors=rank, epochs=n))
            for n in (2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 24)
        )
        epochs, mine = first_to_reach(target, ladder)
        yield Race(
            f"`sgd` to its RMSE, rank {rank}, {epochs} epochs", name, "LIBMF", 2, "RMSE", mine, peer
        )


def myfm(name: str, rank: int) -> Side:
    from myfm import MyFMRegressor, RelationBlock

    train = parts(name)[0]

    def blocks(user: np.ndarray, item: np.ndarray) -> list[Any]:
        """Each row's id, and who rated what."""
        sides = []
        for rows, seen in ((user, matrix(train, 1)), (item, matrix(train, 1).T)):
            scaled = sparse.diags(1 / np.sqrt(seen.getnnz(axis=1).clip(1))) @ seen
            sides.append(
                RelationBlock(rows, sparse.hstack([sparse.eye(seen.shape[0]), scaled]).tocsr())
            )
        return sides

    def fit() -> Any:
        return MyFMRegressor(rank).fit(
            None,
            train.value,
            blocks(train.user, train.item),
            n_iter=200,
            n_kept_samples=195,
            group_shapes=[*train.shape, *train.shape[::-1]],
        )

    return Side(fit, lambda model: rmse(name, model.predict(None, blocks(*held_out(name)[:2]))))


def bayes() -> Iterator[Race]:
    for name, rank in (("ml-100k", 10),):
        peer = myfm(name, rank)
        ladder = (
            (n, ours("bayes", name, factors=16, epochs=n))
            for n in (10, 15, 20, 30, 40, 60, 100, 200)
        )
        sweeps, mine = first_to_reach(peer.quality(peer.run()), ladder)
        yield Race(f"`bayes` to its RMSE, {sweeps} sweeps", name, "myFM", 20, "RMSE", mine, peer)


def knn() -> Iterator[Race]:
    from surprise import KNNBaseline

    def mine(name: str) -> np.ndarray:
        return ours("item-knn", name).run().ratings(*held_out(name)[:2])

    def peer(name: str) -> np.ndarray:
        options = {"name": "pearson_baseline", "user_based": False}
        model = KNNBaseline(sim_options=options, verbose=False).fit(trainset(fresh(parts(name)[0])))
        return surprise_predictions(name, model)

    for name in ("ml-100k", "ml-1m"):
        sides = (Side(partial(run, name), partial(rmse, name)) for run in (mine, peer))
        yield Race("`item-knn` fit and predict", name, "Surprise", 30, "RMSE", *sides)


def svd() -> Iterator[Race]:
    def peer(name: str, rank: int) -> np.ndarray:
        # One BLAS thread is its faster setting.
        with threadpool_limits(1, "blas"):
            return sparse.linalg.svds(matrix(parts(name)[0]), rank, rng=0)[1]

    for name, rank in (("ml-100k", 20), ("ml-1m", 50), ("sparse 3M", 32)):
        mine = ours("svd", name, factors=rank, normalise="none")._replace(
            quality=lambda model: min(model.recipe.facts["singular_values"])
        )
        theirs = Side(partial(peer, name, rank), min)
        yield Race(f"`svd` fit, rank {rank}", name, "SciPy", 1, "last σ", mine, theirs)


JOBS = {
    "ials": ials,
    "als": als,
    "sgd": sgd,
    "libmf": sgd_libmf,
    "bayes": bayes,
    "knn": knn,
    "svd": svd,
}
