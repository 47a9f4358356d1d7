"""Our models at their defaults, against baselines that are tuned on validation data."""

from collections.abc import Iterator

import recsys
from benchmarks.datasets import REAL, named
from recsys import Interactions
from recsys.algorithms import Context, create
from recsys.data.spec import SplitSpec
from recsys.evaluation.comparison import Estimate, versus
from recsys.evaluation.names import label
from recsys.training import train
from recsys.tuning import Tuning

TRIALS = 12
FIELDS = {
    "ndcg_at_10": ("implicit-als", ["popular", "implicit-als", "ials", "ease", "hybrid"]),
    "rmse": ("surprise-svd", ["bias", "surprise-svd", "als", "bayes"]),
}
"""For each metric, the baseline to tune and the models to run as they are."""
SPLITS = (
    ("ml-1m", "random", 0.2),
    ("ml-1m", "random", 0.1),
    ("lastfm", "random", 0.2),
    ("movietweetings", "last", 0.2),
    ("amazon-electronics", "random", 0.2),
    ("ml-latest-small-2016", "last", 0.2),
    ("ml-100k", "time", 0.2),
)
MARKS = {"better": " ▲", "tied": "", "worse": " ▼"}


def cases() -> Iterator[tuple[str, str, Interactions, Interactions]]:
    if not REAL.folder:
        raise SystemExit("The accuracy table needs --data, a folder with a subfolder for each set.")
    yield "ml-100k, `u1`", "random", *(named(f"ml-100k/u1.{part}") for part in ("base", "test"))
    for name, kind, share in SPLITS:
        yield f"{name}, {kind} {share:.0%}", kind, *recsys.split(named(name), kind, share)


def row(metric: str, kind: str, data: Interactions, test: Interactions) -> list[str]:
    baseline, names = FIELDS[metric]
    context = Context(split=SplitSpec(kind=kind))
    tuned, _ = Tuning(create(baseline), *recsys.split(data, kind, seed=1), metric, context).run(
        TRIALS
    )
    estimates = {}
    for name, algorithm in {"tuned": tuned, **{name: create(name) for name in names}}.items():
        model = train(algorithm, data, Context(split=context.split))
        only = "ratings" if metric == "rmse" else "ranking"
        estimates[name] = Estimate.of(recsys.evaluate(model, test, only=only).per_user, metric)
    reference = estimates.pop("tuned")
    verdicts = versus(reference, estimates)
    cells = (f"{estimates[name].value:.4f}{MARKS[verdicts[name][0]]}" for name in names)
    return [f"{reference.value:.4f}", *cells]


def table(metric: str) -> Iterator[list[str]]:
    """▲ and ▼ mark a paired test's verdict against the tuned baseline."""
    baseline, names = FIELDS[metric]
    yield [label(metric), f"`{baseline}`, tuned", *(f"`{name}`" for name in names)]
    for title, kind, data, test in cases():
        if data.feedback == "ratings" or metric != "rmse":
            yield [title, *row(metric, kind, data, test)]
