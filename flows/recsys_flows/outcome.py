"""What a run found. `recsys run --json` prints it, and the run keeps it as `outcome.json`."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field

from recsys.errors import RecsysError
from recsys.evaluation.names import sign

Use = Literal["ranker", "predictor"]
"""A run has a best model for recommending, and one for predicting ratings."""


class Result(BaseModel):
    model: str
    """The algorithm's name."""
    label: str
    """Unique in the run: the name, and in a sweep the parameters that differ."""
    source: str
    role: str
    run_id: str
    params: dict[str, Any]
    metrics: dict[str, float] = {}
    """On the test part, unless named `validation_…`. Over k folds: the mean, and `…_std`."""
    intervals: dict[str, tuple[float, float]] = {}
    standing: dict[str, Literal["best", "better", "tied", "worse"]] = {}
    """By main metric: how the test part places it against the model chosen on validation."""
    p_values: dict[str, float] = {}
    error: str | None = None
    model_uri: str | None = None
    losses: list[float] = Field([], exclude=True)
    facts: dict[str, Any] = Field({}, exclude=True)


class Outcome(BaseModel):
    format: Literal[1] = 1
    run_id: str
    name: str
    objective: str
    winner: str | None
    best: dict[Use, str]
    """Labels."""
    main_metrics: dict[Use, str]
    served: dict[Use, str] = {}
    """The URIs of the best models, refitted on all the data."""
    split: str
    split_fingerprint: str
    notes: list[str]
    left_out: dict[str, str]
    results: list[Result]
    """Best first, by the objective on the validation part."""

    def result(self, label: str) -> Result:
        return next(result for result in self.results if result.label == label)

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.error]


class ModelsFailedError(RecsysError):
    """Some models failed. The outcome has the others' results."""

    def __init__(self, outcome: Outcome) -> None:
        reasons = (f"{result.label} failed: {result.error}" for result in outcome.failures)
        super().__init__("\n".join(reasons))
        self.outcome = outcome


def by_validation(results: Iterable[Result], metric: str) -> list[Result]:
    """Those that have the metric, best first."""
    key = f"validation_{metric}"
    scored = [result for result in results if key in result.metrics]
    return sorted(scored, key=lambda result: -sign(metric) * result.metrics[key])
