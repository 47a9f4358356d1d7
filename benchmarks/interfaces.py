"""What a question costs through the command line and through the logged model."""

import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks.datasets import named
from benchmarks.growth import OURS, least, obstacle, with_genres
from benchmarks.queries import write_csv
from benchmarks.race import duration, seconds
from benchmarks.whole_run import RECSYS, ours

NAMES = ("small 100K", "sparse 3M", "10M")


def logged(home: str, uri: str, users: list[str], items: list[str]) -> list[float]:
    """Loading the model, and then a known user's, a new user's and 1,000 users' lists."""
    import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{home}/mlflow/mlflow.db")
    load = partial(mlflow.pyfunc.load_model, uri)
    ask = load().predict
    requests = {"user": users[:1]}, {"rated": [items]}, {"user": users}
    return [seconds(load), *(least(partial(ask, pd.DataFrame(each))) for each in requests)]


def costs(name: str, folder: str) -> dict[str, str]:
    data, home = with_genres(named(name)), f"{folder}/home"
    data.item_attributes.rename_axis("item").to_csv(items := f"{folder}/items.csv")
    models = [f"--model={model}" for model in OURS if not obstacle(model, data)]
    results = ours(folder, f"--data={write_csv(name, folder)}", f"--items={items}", *models)
    users, rated = list(data.users.ids[:1000]), list(data.items.ids[data.item[:5]])

    def command(result: dict[str, Any], *question: str) -> None:
        arguments = RECSYS, "recommend", "--run", result["run_id"], *question
        subprocess.run(
            arguments, env=os.environ | {"RECSYS_HOME": home}, capture_output=True, check=True
        )

    found = {}
    with ProcessPoolExecutor(1, get_context("spawn")) as server:
        for result in results:
            times = server.submit(logged, home, result["model_uri"], users, rated).result()
            questions = ("--user", users[0]), ("--rated", *rated)
            times[:0] = (seconds(partial(command, result, *each)) for each in questions)
            found[result["model"]] = " / ".join(map(duration, times))
    return found


def table() -> Iterator[list[str]]:
    """`recsys recommend --user` / `--rated` / the four figures of `logged`."""
    yield ["Model", *NAMES]
    columns = []
    for name in NAMES:
        with TemporaryDirectory() as folder:
            columns.append(costs(name, folder))
    for model in OURS:
        yield [f"`{model}`", *(column.get(model, "left out") for column in columns)]
