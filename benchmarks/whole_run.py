"""Whole commands, as processes. The stores exist beforehand, and every cache is empty."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from pyarrow import csv

from benchmarks.queries import write_csv
from benchmarks.race import Race, Side, duration, peak_memory
from recsys.data.synthetic import synthetic
from recsys_flows.servers.addresses import local
from recsys_flows.servers.process import free_port
from recsys_flows.settings import DEFAULTS

RECSYS = str(Path(sys.executable).with_name("recsys"))


def run(command: list[str], folder: str, **env: str) -> Any:
    variables = os.environ | DEFAULTS | env
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)["results"]


def ours(folder: str, *arguments: str) -> Any:
    shutil.rmtree(Path(folder, "home", "cache"), ignore_errors=True)
    return run([RECSYS, "run", "--json", *arguments], folder, RECSYS_HOME=f"{folder}/home")


def plain(folder: str, *arguments: str, **env: str) -> Any:
    return run(
        [sys.executable, str(Path(__file__).with_name("plain_script.py")), *arguments],
        folder,
        PREFECT_HOME=f"{folder}/prefect",
        PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS="120",
        MLFLOW_TRACKING_URI=f"sqlite:///{folder}/mlflow.db",
        **env,
    )


def best_ndcg(results: Any) -> float:
    return max((result["metrics"]["ndcg_at_10"] for result in results), default=float("nan"))


@contextmanager
def servers_up(folder: str) -> Iterator[str]:
    """Yields Prefect's address."""
    ports = ["--prefect-port", str(port := free_port()), "--mlflow-port", str(free_port())]
    env = os.environ | {"RECSYS_HOME": f"{folder}/home"}
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([RECSYS, "up", *ports], env=env, **quiet) as up:
        try:
            up.stdout.readline()
            time.sleep(10)
            yield f"{local(port)}/api"
        finally:
            up.terminate()


def whole() -> Iterator[Race]:
    with TemporaryDirectory() as folder:
        plain(folder)
        for name, goal in (("small 100K", 1), ("dense 1M", 2), ("10M", 5)):
            path = str(write_csv(name, folder))
            mine = partial(ours, folder, "--data", path, "--model", "sgd", "--model", "ials")
            sides = Side(mine, best_ndcg), Side(partial(plain, folder, path), best_ndcg)
            yield Race("`recsys run` of `sgd` and `ials`", name, "a script", goal, "NDCG", *sides)


def demo() -> Iterator[Race]:
    with TemporaryDirectory() as folder:
        mine, race = Side(partial(ours, folder), len), partial(Race, data="demo", measure="models")
        empty = Side(partial(plain, folder), len)
        empty.run()
        yield race("`recsys run`", peer_name="an empty flow", goal=1 / 1.5, ours=mine, peer=empty)
        with servers_up(folder) as address:
            empty = Side(partial(plain, folder, PREFECT_API_URL=address), len)
            yield race(
                "The same, servers up", peer_name="an empty flow", goal=1 / 2, ours=mine, peer=empty
            )


def _write_large(path: str) -> None:
    data = synthetic(1_000_000, 100_000, 100_000_000, seed=1)
    columns = {
        "user": data.user,
        "item": data.item,
        "rating": data.value,
        "time": data.time // 1000,
    }
    csv.write_csv(pa.table(columns), path)


def large() -> Iterator[list[str]]:
    """100 million ratings, from a CSV file to logged models."""
    yield ["Ratings", "Time", "Peak memory, all processes", "Fits"]
    with TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as elsewhere:
            elsewhere.submit(_write_large, path := f"{folder}/ratings.csv").result()
        started = time.perf_counter()
        with peak_memory() as peak:
            results = ours(folder, "--data", path, "--model", "als", "--model", "ials")
        fits = (f"`{r['model']}` {duration(r['metrics']['fit_seconds'])}" for r in results)
        elapsed = duration(time.perf_counter() - started)
        yield ["100M", elapsed, f"{peak() / 2**30:.1f} GiB", ", ".join(fits)]


JOBS = {"run": whole, "demo": demo}
