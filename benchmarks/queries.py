"""Reading data, asking a model, and scoring its answers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import recsys
from benchmarks.datasets import fresh, matrix, named, parts
from benchmarks.race import THREADS, Race, Side, seconds
from recsys.evaluation.metrics import ranking
from recsys.kernels.hits import hits
from recsys.scorers.similarity import Candidates
from recsys.workers import Workers


def in_implicit(model: recsys.Recommender) -> Any:
    """The same factors, in the peer's model."""
    from implicit.cpu.als import AlternatingLeastSquares

    peer = AlternatingLeastSquares(num_threads=THREADS)
    peer.user_factors, peer.item_factors = model.scorer.users.factors, model.scorer.items.factors
    return peer


def top_race(name: str, rank: int, users: int | None, calls: int) -> Race:
    train = parts(name)[0]
    model, seen = recsys.fit("ials", train, factors=rank, threads=THREADS), matrix(train)
    peer, rows = in_implicit(model), np.arange(len(train.users))[:users]
    batches = np.array_split(rows, calls)
    theirs = [(batch, seen[batch]) for batch in batches]

    def with_blas(threads: int) -> list[Any]:
        with threadpool_limits(threads, "blas"):
            return [peer.recommend(*batch, N=10) for batch in theirs]

    recommend = min((partial(with_blas, threads) for threads in (1, THREADS)), key=seconds)

    ours = Side(
        lambda: [model.recommend(train.users.ids[batch]) for batch in batches],
        lambda lists: pd.concat(lists)["score"].mean(),
    )
    job = f"Top 10, {len(rows):,} users{' one at a time' if calls > 1 else ''}, rank {rank}"
    other = Side(recommend, lambda lists: np.concatenate([scores for _, scores in lists]).mean())
    return Race(job, name, "implicit", 1 if calls > 1 else 4, "mean score", ours, other)


def top() -> Iterator[Race]:
    yield top_race("ml-1m", 64, None, 1)
    yield top_race("dense 1M", 50, None, 1)
    yield top_race("sparse 3M", 32, 40_000, 1)
    yield top_race("sparse 3M", 64, 200, 200)


def neighbours() -> Iterator[Race]:
    from implicit.nearest_neighbours import CosineRecommender

    def ours(name: str) -> Any:
        return Candidates(fresh(parts(name)[0]).by_user, 20).of_each_other(Workers(THREADS))

    def peer(name: str) -> Any:
        # It counts each item as its own nearest neighbour.
        model = CosineRecommender(K=21, num_threads=THREADS)
        model.fit(matrix(parts(name)[0]), show_progress=False)
        return model.similarity

    for name in ("ml-1m", "sparse 3M"):
        sides = (
            Side(
                partial(run, name),
                lambda found: (found.sum() - found.diagonal().sum()) / found.shape[0],
            )
            for run in (ours, peer)
        )
        yield Race("20 neighbours of each item", name, "implicit", 2, "summed cosine", *sides)


def predict() -> Iterator[Race]:
    from surprise import SVD, Dataset, Reader

    data = named("ml-1m")
    table = data.to_frame()[["user", "item", "value"]].sample(frac=1, random_state=0)
    peer = SVD(random_state=0).fit(Dataset.load_from_df(table, Reader()).build_full_trainset())
    model = recsys.fit("sgd", data, factors=100, threads=THREADS)
    triples = list(table.itertuples(index=False, name=None))
    ours = Side(lambda: model.predict(table["user"], table["item"]), np.mean)
    theirs = Side(lambda: peer.test(triples), lambda found: np.mean([one.est for one in found]))
    yield Race("Predict 1M pairs of raw ids", "ml-1m", "Surprise", 30, "mean", ours, theirs)


def metric_races(name: str) -> Iterator[Race]:
    """Each side gets lists and relevant items in its own form, built beforehand."""
    import pytrec_eval
    import ranx

    train, test = recsys.split(named(name), "random")
    model, relevant = recsys.fit("ials", train, threads=THREADS), test.by_user
    lists, items = (
        model.top(train.users.rows(test.users.ids), 10).items,
        train.items.rows(test.items.ids),
    )
    columns = items[relevant.indices]

    def score() -> dict[str, float]:
        found = hits(lists, relevant.indptr, columns, len(train.items))
        return {key: v.mean() for key, v in ranking(found, np.diff(relevant.indptr), 10).items()}

    names = [str(row) if row >= 0 else f"cold {n}" for n, row in enumerate(items)]
    wanted = np.split(relevant.indices, relevant.indptr[1:-1])
    qrels = {str(user): {names[item]: 1 for item in own} for user, own in enumerate(wanted)}
    run = {
        str(u): {str(i): 10.0 - r for r, i in enumerate(own)}
        for u, own in enumerate(lists.tolist())
    }
    ours = Side(score, lambda found: found["ndcg"])
    race = partial(Race, "Six ranking metrics", name)

    measures = [f"{m}@10" for m in ("ndcg", "precision", "recall", "map", "mrr", "hit_rate")]
    of_ranx = partial(
        ranx.evaluate, ranx.Qrels(qrels), ranx.Run(run), measures, save_results_in_run=False
    )
    of_ranx()  # It compiles its kernels on first use, as we do.
    yield race("ranx", 3, "NDCG", ours, Side(of_ranx, lambda found: found["ndcg@10"]))
    trec = {"ndcg_cut_10", "P_10", "recall_10", "map_cut_10", "recip_rank", "success_10"}
    of_trec = Side(
        partial(pytrec_eval.RelevanceEvaluator(qrels, trec).evaluate, run),
        lambda found: np.mean([user["ndcg_cut_10"] for user in found.values()]),
    )
    yield race("pytrec_eval", 3, "NDCG", ours, of_trec)


def metrics() -> Iterator[Race]:
    for name in ("ml-1m", "10M"):
        yield from metric_races(name)


def write_csv(name: str, folder: str) -> Path:
    path, data = Path(folder, "ratings.csv"), named(name)
    table = data.to_frame().rename(columns={"value": "rating"})
    if data.time is not None:
        table["time"] = data.time // 1000
    table.astype({"rating": int}).to_csv(path, index=False)
    return path


def read() -> Iterator[Race]:
    def with_pandas(path: Path) -> int:
        table = pd.read_csv(path, dtype={"user": str, "item": str, "rating": np.float32})
        return sum(len(pd.factorize(table[column])[1]) for column in ("user", "item"))

    for name in ("ml-100k", "dense 1M", "sparse 3M"):
        with TemporaryDirectory() as folder:
            path = write_csv(name, folder)
            ours = Side(partial(recsys.load, path), lambda data: sum(data.shape))
            yield Race(
                "Read a CSV",
                name,
                "pandas",
                2,
                "ids",
                ours,
                Side(partial(with_pandas, path), float),
            )


JOBS = {"top": top, "neighbours": neighbours, "predict": predict, "metrics": metrics, "read": read}
