"""python -m benchmarks [JOB]... [--data FOLDER]: prints a Markdown table for each job."""

import os
import warnings
from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from benchmarks import accuracy, datasets, fits, growth, interfaces, queries, race, spark, whole_run

RACES = {**fits.JOBS, **queries.JOBS, **whole_run.JOBS, "spark": spark.races}
TABLES = {
    "ndcg": partial(accuracy.table, "ndcg_at_10"),
    "rmse": partial(accuracy.table, "rmse"),
    "growth": growth.growth,
    "shapes": growth.shapes,
    "interfaces": interfaces.table,
    "large": whole_run.large,
    "limits": growth.limits,
    "shards": spark.traffic,
}

parser = ArgumentParser(prog="python -m benchmarks")
parser.add_argument(
    "jobs", nargs="*", help=f"By default {' '.join(RACES)}. Also {' '.join(TABLES)}."
)
parser.add_argument(
    "--data", type=Path, default=os.environ.get("RECSYS_TEST_DATA"), help="Real sets."
)
parser.add_argument("--repeats", type=int, default=5)

if __name__ == "__main__":
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - {*RACES, *TABLES}:
        parser.error(f"no such job: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    datasets.REAL.folder = arguments.data
    jobs = arguments.jobs or list(RACES)
    if set(jobs) & set(RACES):
        races = (one for job in jobs if job in RACES for one in RACES[job]())
        race.print_table(race.HEADINGS, (one.run(arguments.repeats) for one in races))
    for job in jobs:
        if job in TABLES:
            rows = TABLES[job]()
            race.print_table(next(rows), rows)
