"""What an algorithm declares, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from recsys.data.interactions import Interactions
from recsys.data.spec import SplitSpec
from recsys.errors import RecsysError
from recsys.machine import require_memory
from recsys.scorers.base import Scorer
from recsys.workers import Workers


class Between(NamedTuple):
    """A range to search; of whole numbers if `low` is one."""

    low: float
    high: float
    log: bool = True


@dataclass(frozen=True)
class Search:
    """The values that tuning may try for a parameter."""

    values: Between | Sequence[Any]


def param(default: Any, help: str, search: Between | Sequence[Any] = (), **bounds: Any) -> Any:
    """Declare a hyperparameter. `bounds` are pydantic's `ge`, `gt`, `le` and `lt`."""
    info = Field(default, description=help, **bounds)
    if search:
        info.metadata.append(Search(search))
    return info


SIGNAL = (
    "What to learn from: seen (each item counts 1), liked (top ratings only), value, or "
    "log (of 1 + value, for heavy-tailed counts)."
)


class Epoch(NamedTuple):
    number: int
    """Counted from 1."""
    total: int
    loss: float | None
    """The algorithm's own objective, per training entry."""
    scorer: Callable[[], Scorer]
    """The model so far. Valid until the callback returns."""


@dataclass(frozen=True)
class Context:
    seed: int = 0
    workers: Workers = field(default_factory=Workers)
    split: SplitSpec = field(default_factory=SplitSpec)
    """How to carve a validation part, for an algorithm that needs one."""
    on_epoch: Callable[[Epoch], None] = lambda epoch: None
    """Called after each epoch. It may raise, to stop the fit."""
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON values that the fit found and users should see, such as the rank that a rule chose."""

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


class Algorithm(BaseModel, ABC):
    """Fields are the hyperparameters. The docstring's first line describes it to users."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    role: ClassVar[Literal["model", "floor", "baseline"]] = "model"
    task: ClassVar[Literal["rating", "ranking", "both"]] = "ranking"
    """`rating` needs ratings and predicts them; `both` predicts them where the data has them."""

    shards: ClassVar[bool] = False
    """Whether it reads the ratings through `Workers.share`, and so can train across a cluster."""

    @abstractmethod
    def fit(self, train: Interactions, context: Context) -> Scorer: ...

    def memory(self, train: Interactions) -> float:
        """Roughly the most bytes that `fit` holds at once."""
        rank = getattr(self, "factors", None) or 0
        return 24.0 * len(train) + 8.0 * (rank + 16) * sum(train.shape) + 24.0 * rank**2

    def check(self, train: Interactions) -> None:
        """Raise, quickly, if `fit` cannot work on this data."""
        if self.task == "rating" and train.feedback != "ratings":
            raise RecsysError(
                f"{self.name} predicts ratings, and this data is implicit feedback. Choose a "
                "ranking model such as ials, or pass --feedback ratings if the values are ratings."
            )
        smaller = "fewer factors, " if "factors" in type(self).model_fields else ""
        way_out = f"Use {smaller}less data (--top-items, --min-user-ratings), or another model."
        require_memory(self.memory(train), self.name, way_out)

    def suits(self, train: Interactions) -> bool:
        """Whether a default run on this much data should wait for it."""
        return True

    def predicts_ratings(self, train: Interactions) -> bool:
        return self.task != "ranking" and train.feedback == "ratings"

    @classmethod
    def search_space(cls) -> dict[str, Between | Sequence[Any]]:
        return {
            name: mark.values
            for name, info in cls.model_fields.items()
            for mark in info.metadata
            if isinstance(mark, Search)
        }
