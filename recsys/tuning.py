"""Searches an algorithm's declared ranges. It is never shown the test part.

Trials come in rounds, and each depends only on the rounds before its own. So a search gives one
result, whether it runs in order, side by side on a cluster, or with an interruption.
"""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, Literal, NamedTuple

import numpy as np

from recsys.algorithms import Algorithm, Between, Context, Epoch
from recsys.atomic import atomic
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.evaluation.names import ERRORS, cutoff, sign
from recsys.evaluation.protocol import evaluate
from recsys.recommender import Recommender
from recsys.training import recommender, train

ROUND = 4
_CHECKS = 5
"""How often a trial is scored on its way."""
_PATIENCE = 2


class Proposal(NamedTuple):
    drawn: dict[str, Any]
    bars: list[float]
    """The earlier trials' median at each check. From its second check, a trial must reach it."""


class Trial(NamedTuple):
    params: dict[str, Any]
    state: Literal["complete", "pruned", "failed"]
    value: float | None
    seconds: float
    drawn: dict[str, Any]
    checks: list[float]


class _StopError(Exception):
    """Ends a fit from inside its epoch callback."""


class _PrunedError(Exception):
    pass


@dataclass(frozen=True)
class Tuning:
    """The search for one algorithm, trained on `fit` and scored by `metric` on `validation`."""

    algorithm: Algorithm
    fit: Interactions
    validation: Interactions
    metric: str
    context: Context = field(default_factory=Context)
    fixed: Collection[str] = ()
    """Parameters to leave as they are."""

    def run(
        self,
        count: int,
        journal: Path | None = None,
        on_trial: Callable[[int], None] = lambda done: None,
        attempt_all: Callable[[list[Proposal]], Iterable[Trial]] | None = None,
    ) -> tuple[Algorithm, list[Trial]]:
        """The best settings, and every trial. The first trial is the algorithm as it stands.

        With a `journal` file, a search goes on from its last whole trial. `attempt_all` can have
        `attempt` called elsewhere.
        """
        if not self._space():
            return self.algorithm, []
        saved = json.loads(journal.read_bytes()) if journal and journal.exists() else []
        trials = [Trial(*trial) for trial in saved]
        while len(trials) < count:
            start = len(trials) - len(trials) % ROUND
            proposals = self._propose(trials[:start])[len(trials) - start : count - start]
            for trial in attempt_all(proposals) if attempt_all else map(self.attempt, proposals):
                trials.append(trial)
                if journal:
                    with atomic(journal) as draft:
                        draft.write_text(json.dumps(trials))
                on_trial(len(trials))
        complete = [trial for trial in trials if trial.state == "complete"]
        if not complete:
            return self.algorithm, trials
        best = max(complete, key=lambda trial: sign(self.metric) * (trial.value or 0))
        return type(self.algorithm)(**best.params), trials

    def attempt(self, proposal: Proposal) -> Trial:
        params, started = self.algorithm.model_dump() | proposal.drawn, perf_counter()
        scores: dict[int | None, float] = {}
        state: Literal["complete", "pruned", "failed"] = "complete"
        try:
            self._fit(type(self.algorithm)(**params), proposal.bars, scores)
        except _PrunedError:
            state = "pruned"
        except ValueError:
            # These settings diverge, or cannot fit.
            return Trial(params, "failed", None, perf_counter() - started, proposal.drawn, [])
        epochs = max(scores, key=lambda epochs: sign(self.metric) * scores[epochs])
        params |= {"epochs": epochs} if epochs else {}
        seconds, checks = perf_counter() - started, list(scores.values())
        return Trial(params, state, scores[epochs], seconds, proposal.drawn, checks)

    def _space(self) -> dict[str, Between | Sequence[Any]]:
        return {k: v for k, v in self.algorithm.search_space().items() if k not in self.fixed}

    def _propose(self, earlier: list[Trial]) -> list[Proposal]:
        import optuna
        from optuna import distributions as ranges

        def distribution(values: Any) -> ranges.BaseDistribution:
            if not isinstance(values, Between):
                return ranges.CategoricalDistribution(values)
            if isinstance(values.low, int):
                return ranges.IntDistribution(values.low, int(values.high), log=values.log)
            return ranges.FloatDistribution(values.low, values.high, log=values.log)

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        space = {name: distribution(values) for name, values in self._space().items()}
        seed = int(np.random.SeedSequence([self.context.seed, len(earlier)]).generate_state(1)[0])
        sampler = optuna.samplers.TPESampler(n_startup_trials=2 * ROUND - 1, seed=seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in earlier[1:]:
            value = -np.inf if trial.value is None else sign(self.metric) * trial.value
            past = optuna.trial.create_trial(params=trial.drawn, distributions=space, value=value)
            study.add_trial(past)
        drawn = [study.ask(space).params if earlier or slot else {} for slot in range(ROUND)]
        curves = [trial.checks for trial in earlier if trial.state == "complete"]
        at_checks = ([c[step] for c in curves if len(c) > step] for step in range(_CHECKS))
        bars = [median(scores) for scores in at_checks if len(scores) > 2]
        return [Proposal(params, bars) for params in drawn]

    def _fit(
        self, candidate: Algorithm, bars: list[float], scores: dict[int | None, float]
    ) -> None:
        """Record the score at some epochs and, under None, at the end."""
        may_stop = "epochs" in type(candidate).model_fields and "epochs" not in self.fixed
        better = sign(self.metric)

        def check(epoch: Epoch) -> None:
            if epoch.number % -(-epoch.total // _CHECKS) or epoch.number == epoch.total:
                return
            so_far = recommender(candidate, epoch.scorer(), self.fit, self.context)
            scores[epoch.number] = self._score(so_far)
            signed, step = [better * score for score in scores.values()], len(scores) - 1
            if 0 < step < len(bars) and max(signed) < better * bars[step]:
                raise _PrunedError
            if np.argmax(signed) <= step - _PATIENCE:
                raise _StopError

        with suppress(_StopError):
            context = replace(
                self.context, facts={}, on_epoch=check if may_stop else lambda _: None
            )
            scores[None] = self._score(train(candidate, self.fit, context))

    def _score(self, model: Recommender) -> float:
        k, is_error = cutoff(self.metric) or 10, self.metric in ERRORS
        found = evaluate(model, self.validation, k, "ratings" if is_error else "ranking").metrics
        if self.metric not in found:
            raise RecsysError(f"The validation part gives no {self.metric}.")
        return found[self.metric]
