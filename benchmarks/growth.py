"""How each stage grows, what odd shapes cost, and how near kernels are to the limit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import recsys
from benchmarks.datasets import fresh, named, parts
from benchmarks.queries import write_csv
from benchmarks.race import THREADS, duration, peak_memory, seconds
from recsys import Interactions, Recommender
from recsys.algorithms import available, create
from recsys.data.synthetic import synthetic
from recsys.kernels import kernel
from recsys.kernels.simd import dot, full
from recsys.workers import Workers

OURS = [name for name, kind in available().items() if kind.role == "model"]


def least(work: Callable[[], Any]) -> float:
    """The better of two turns, unless one is long enough to hide any warming up."""
    return first if (first := seconds(work)) > 1.5 else min(first, seconds(work))


def with_genres(data: Interactions) -> Interactions:
    genres = [f"g{int(item) % 12}|tag{int(item) % 997}" for item in data.items.ids]
    return replace(data, item_attributes=pd.DataFrame({"genres": genres}, index=data.items.ids))


def obstacle(name: str, data: Interactions, **params: Any) -> str | None:
    """Why a model is not timed on this data, if so."""
    algorithm = create(name, **params)
    try:
        algorithm.check(data)
    except recsys.RecsysError:
        return "refused"
    return None if algorithm.suits(data) else "left out"


def costs(name: str, data: Interactions, **params: Any) -> str:
    """Fit / evaluate / save and load / a new user's list / the most memory of the first two."""
    train, test = recsys.split(with_genres(data))
    if reason := obstacle(name, train, **params):
        return reason
    fit = partial(recsys.fit, name, threads=THREADS, **params)
    # Kernels are loaded once, which is no part of a job's time or memory.
    small, rest = recsys.split(with_genres(named("small 100K")))
    recsys.evaluate(fit(small), rest)
    fitted = []
    with peak_memory() as peak:
        times = [seconds(lambda: fitted.append(fit(fresh(train))))]
        times.append(least(partial(recsys.evaluate, model := fitted.pop(), test)))
    times[0] = times[0] if times[0] > 1.5 else least(lambda: fit(fresh(train)))
    with TemporaryDirectory() as folder:
        stages = (
            lambda: model.save(folder) or Recommender.load(folder),
            partial(model.recommend, rated=train.items.ids[train.item[:5]]),
        )
        times += map(least, stages)
    return " / ".join([*map(duration, times), f"{peak() / 2**20:,.0f} MiB"])


def cost(work: Callable[[], Any]) -> str:
    time = least(work)
    with peak_memory() as peak:
        work()
    return f"{duration(time)} / {peak() / 2**20:,.0f} MiB"


def growth() -> Iterator[list[str]]:
    names = ("small 100K", "dense 1M", "10M")
    yield ["Stage", *names]
    reads = []
    for name in names:
        with TemporaryDirectory() as folder:
            path = write_csv(name, folder)
            cleanings = ({}, {"min_user_ratings": 30, "min_item_ratings": 30})
            reads.append([cost(partial(recsys.load, path, **c)) for c in cleanings])
    for stage, times in zip(("Read", "Read, 30-core"), zip(*reads, strict=True), strict=True):
        yield [stage, *times]
    yield ["Split", *(cost(partial(recsys.split, named(name))) for name in names)]
    for model in OURS:
        yield [f"`{model}`", *(costs(model, named(name)) for name in names)]


def shapes() -> Iterator[list[str]]:
    table = synthetic(20_000, 150_000, 900_000, seed=2).to_frame()
    crawler = table.iloc[:100_000].assign(user="crawler", item=np.arange(100_000).astype(str))
    cases = {
        "sparse 3M": named("sparse 3M"),
        "a million items": synthetic(50_000, 2_000_000, 4_000_000, seed=2),
        "a user with 100,000 ratings": recsys.load(pd.concat([table, crawler])),
    }
    yield [
        "Model",
        *(f"{name}: {data.shape[0]:,} × {data.shape[1]:,}" for name, data in cases.items()),
    ]
    for model in OURS:
        yield [f"`{model}`", *(costs(model, data) for data in cases.values())]
    for model in ("als", "ials", "sgd"):
        for rank in (7, 300):
            yield [
                f"`{model}`, rank {rank}",
                costs(model, cases["sparse 3M"], factors=rank),
                "",
                "",
            ]


@kernel
def _multiply_and_add(steps: int, width: tuple[bool, ...]) -> float:
    total, factor = full(steps, width), np.float32(1 - 1 / steps)
    for _ in range(steps):
        total = total * factor + factor
    return dot(total, total)


def limits() -> Iterator[list[str]]:
    """Useful arithmetic per second, against a loop that does nothing but multiply and add."""
    yield ["Kernel", "GFLOP/s", "Of the limit"]
    workers, steps, rank = Workers(THREADS), 20_000_000, 64

    def spin(lines: int) -> float:
        job = partial(
            workers.map, lambda _: _multiply_and_add(steps, (True,) * lines), range(THREADS)
        )
        return THREADS * steps * lines * 32 / least(job)

    limit = max(spin(6), spin(12))
    yield ["Multiply and add, in registers", f"{limit / 1e9:.0f}", "100%"]
    data = parts("dense 1M")[0]

    def per_epoch(model: str) -> float:
        fit = partial(recsys.fit, model, data, factors=rank, threads=THREADS)
        return (least(partial(fit, epochs=25)) - least(partial(fit, epochs=5))) / 20

    # Equal norms, so that no item can be skipped.
    model = recsys.fit("ials", data, factors=rank, threads=THREADS)
    items = model.scorer.items
    level = replace(items, factors=items.factors / items.norms[:, None].clip(1e-9))
    model = replace(model, scorer=replace(model.scorer, items=level))
    everyone = partial(model.top, np.arange(len(data.users), dtype=np.int32), 10)
    rates = {
        "`als` epoch: 2 sides × 3 passes × 4 FLOP per factor": 24
        * rank
        * len(data)
        / per_epoch("als"),
        "`sgd` epoch: 8 FLOP per factor": 8 * rank * len(data) / per_epoch("sgd"),
        "Top 10, nothing skipped": 2 * rank * data.shape[0] * data.shape[1] / least(everyone),
    }
    for name, rate in rates.items():
        yield [name, f"{rate / 1e9:.0f}", f"{rate / limit:.0%}"]
