"""A team's growing ratings and its experiment on them, with flows that run in this process."""

import json
import os
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from typer.testing import CliRunner

from recsys_flows.cli import app
from recsys_flows.servers import connected
from recsys_flows.spec import ExperimentSpec

MOODY = '''
import time
from pathlib import Path

from recsys.algorithms import Algorithm, create

MOOD = Path(__file__).with_name("mood")


class Moody(Algorithm):
    """ials, unless the file `mood` says what to do instead, and on how many rows."""

    name = "moody"

    def fit(self, train, context):
        mood, _, rows = (MOOD.read_text() if MOOD.exists() else "").partition(" ")
        with MOOD.with_name("fits").open("a") as fits:
            print(len(train), file=fits)
        if len(train) >= int(rows or 0):
            if mood == "fail":
                raise RuntimeError("not today")
            if mood == "stall":
                MOOD.with_name("stalled").touch()
                while MOOD.exists():
                    time.sleep(0.05)
            if mood == "perverse":
                scorer = create("ials", factors=2).fit(train, context)
                scorer.users.factors[:] *= -1
                return scorer
        return create("ials", factors=2).fit(train, context)
'''


def ratings_csv(users):
    """Each user rates twelve items of one half of the forty, mostly the popular ones."""
    rng, chances = np.random.default_rng(0), 0.85 ** np.arange(20)
    rows = [
        f"{user},i{2 * place + user % 2},{rng.choice([3, 4, 5, 5, 5])}"
        for user in range(users)
        for place in rng.choice(20, 12, replace=False, p=chances / chances.sum())
    ]
    return "\n".join(["user,item,rating", *rows, ""])


@contextmanager
def servers_at(home):
    """`connected()` to a home of its own, leaving this process as it was."""
    import mlflow

    with patch.dict(os.environ, RECSYS_HOME=str(home)):
        try:
            with connected():
                yield home
        finally:
            mlflow.set_tracking_uri(None)


def command(*arguments):
    """What `recsys ARGUMENTS --json` prints. An error is raised."""
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


class Shop:
    """An experiment that is named after its folder."""

    def __init__(self, folder, users=200):
        self.folder, self.name = folder, folder.name
        self.file, self.moody, self.mood = (folder / n for n in ("data.csv", "moody.py", "mood"))
        # Its own text, so that no other test's cached fits stand in for it.
        self.moody.write_text(f"{MOODY}# {self.name}\n")
        self.grow(users)

    def grow(self, users):
        self.file.write_text(ratings_csv(users))

    def spec(self, models, **more):
        models = [str(self.moody) if model == "moody" else model for model in models]
        return ExperimentSpec(name=self.name, data={"source": self.file}, models=models, **more)

    def run(self, *models):
        from recsys_flows.experiment import experiment

        return experiment(self.spec(models))

    def retrain(self, *models, export=None, **more):
        """Returns the run's decision."""
        from recsys_flows.retraining import retrain

        retrain(self.spec(models, **more), export and str(export))
        return self.last_run.data.tags["decision"]

    def command(self, *arguments):
        return command(*arguments, "--name", self.name)

    def knows(self, user):
        return not self.command("recommend", "--user", user)[0]["fallback"]

    @property
    def last_run(self):
        from mlflow import MlflowClient

        client = MlflowClient()
        experiment = client.get_experiment_by_name(self.name).experiment_id
        return client.search_runs([experiment], "tags.`recsys.kind` = 'experiment'")[0]

    def champion(self, suffix=""):
        """The version that has the alias, as MLflow sees it."""
        from mlflow import MlflowClient

        return MlflowClient().get_model_version_by_alias(self.name + suffix, "champion")

    @property
    def champions(self):
        """The ranker's and the predictor's names."""
        return [self.champion(suffix).tags["model"] for suffix in ("", "+predictor")]
