"""als sharded over two Dask worker processes, against Spark MLlib on the same two cores."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import psutil

from benchmarks.datasets import fresh, held_out, parts, rmse
from benchmarks.fits import ours
from benchmarks.race import THREADS, Race, Side, duration
from recsys.algorithms import Context, create
from recsys.training import train
from recsys_flows.cluster import attached, workers_for

RANK, EPOCHS = 32, 10


def sharded(name: str, model: str = "als", **context: Any) -> Any:
    workers = workers_for("attached", THREADS)
    algorithm = create(model, factors=RANK, epochs=EPOCHS)
    return train(algorithm, fresh(parts(name)[0]), Context(workers=workers, **context))


def mllib(session: Any, name: str, folder: str) -> Side:
    """Its ratings are cached in the JVM beforehand. It has no biases, so it gets them centred."""
    from pyspark.ml.recommendation import ALS

    data, mean = parts(name)[0], parts(name)[0].value.mean()
    columns = {"user": data.user, "item": data.item, "rating": data.value - mean}
    pd.DataFrame(columns).to_parquet(path := f"{folder}/{len(data)}.parquet")
    ratings = session.read.parquet(path).repartition(THREADS).cache()
    ratings.count()
    als = ALS(
        rank=RANK, maxIter=EPOCHS, regParam=0.08, numUserBlocks=THREADS, numItemBlocks=THREADS
    )

    def quality(model: Any) -> float:
        user, item, _ = held_out(name)
        p, q = (
            np.stack(side.toPandas().set_index("id")["features"].loc[rows])
            for side, rows in ((model.userFactors, user), (model.itemFactors, item))
        )
        return rmse(name, mean + np.einsum("ij,ij->i", p, q))

    return Side(lambda: als.fit(ratings), quality)


def races() -> Iterator[Race]:
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false", "spark.driver.memory": "8g", "spark.log.level": "OFF"}
    settings |= {"spark.driver.host": "127.0.0.1", "spark.ui.showConsoleProgress": "false"}
    with (
        SparkSession.builder.master(f"local[{THREADS}]")
        .config(map=settings)
        .getOrCreate() as session,
        attached(f"local:{THREADS}"),
        TemporaryDirectory() as folder,
    ):
        for name in ("ml-1m", "10M"):
            mine = ours("als", name)._replace(run=lambda name=name: sharded(name))
            peer = mllib(session, name, folder)
            yield Race(f"`als` on Dask, rank {RANK}", name, "Spark MLlib", 10, "RMSE", mine, peer)


def traffic() -> Iterator[list[str]]:
    """What an epoch costs, from the loopback interface's own count."""
    yield ["Model", "Data", "Users + items", "Time per epoch", "MB per epoch"]
    with attached(f"local:{THREADS}"):
        for model in ("als", "ials"):
            for name in ("10M", "sparse 3M"):
                marks: list[tuple[float, int]] = []

                def mark(_: Any, marks: list[tuple[float, int]] = marks) -> None:
                    marks.append((perf_counter(), psutil.net_io_counters(True)["lo"].bytes_sent))

                sharded(name, model, on_epoch=mark)
                time, sent = np.median(np.diff(marks, axis=0), axis=0)
                rows = f"{sum(parts(name)[0].shape):,}"
                yield [f"`{model}`", name, rows, duration(time), f"{sent / 1e6:.0f}"]
