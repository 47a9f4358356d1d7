"""Searches an algorithm's declared ranges. It is never shown the test part."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Any, Literal, NamedTuple

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.distributions import FloatDistribution as FloatRange
from optuna.distributions import IntDistribution as IntRange
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from recsys.algorithms import Algorithm, Between, Context, Epoch
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.evaluation.names import ERRORS, cutoff, sign
from recsys.evaluation.protocol import evaluate
from recsys.recommender import Recommender
from recsys.training import recommender, train

_CHECKS = 5
"""How often a trial is scored on its way."""
_PATIENCE = 2


class Trial(NamedTuple):
    params: dict[str, Any]
    state: Literal["complete", "pruned", "failed"]
    value: float | None
    seconds: float


class _Stop(Exception):
    """Ends a fit from inside its epoch callback."""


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
        trials: int,
        journal: Path | None = None,
        on_trial: Callable[[int], None] = lambda done: None,
    ) -> tuple[Algorithm, list[Trial]]:
        """The best settings, and every trial. The first trial is the algorithm as it stands.

        With a `journal` file, a search that was interrupted goes on from its last whole trial.
        """
        space = {
            name: _distribution(values)
            for name, values in self.algorithm.search_space().items()
            if name not in self.fixed
        }
        if not space:
            return self.algorithm, []
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            storage=journal and JournalStorage(JournalFileBackend(str(journal), _Unlocked())),
            study_name="search",
            direction="maximize" if sign(self.metric) > 0 else "minimize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=2),
            load_if_exists=True,
        )
        while (done := len(_finished(study))) < trials:
            # A sampler for each trial, so that resuming draws what an unbroken search would.
            seed = int(np.random.SeedSequence([self.context.seed, done]).generate_state(1)[0])
            study.sampler = optuna.samplers.TPESampler(n_startup_trials=6, seed=seed)
            self._try(study, study.ask(space if done else None))
            on_trial(done + 1)
        log = _finished(study)
        complete = [trial for trial in log if trial.state == "complete"]
        if not complete:
            return self.algorithm, log
        best = max(complete, key=lambda trial: sign(self.metric) * (trial.value or 0))
        return type(self.algorithm)(**best.params), log

    def _try(self, study: optuna.Study, trial: optuna.Trial) -> None:
        params, started = self.algorithm.model_dump() | trial.params, perf_counter()
        scores: dict[int | None, float] = {}
        state, value = TrialState.COMPLETE, None
        try:
            self._fit(type(self.algorithm)(**params), trial, scores)
        except optuna.TrialPruned:
            state = TrialState.PRUNED
        except ValueError:
            # These settings diverge, or cannot fit.
            state = TrialState.FAIL
        if state != TrialState.FAIL:
            epochs = max(scores, key=lambda epochs: sign(self.metric) * scores[epochs])
            value = scores[epochs]
            params |= {"epochs": epochs} if epochs else {}
        word = {TrialState.FAIL: "failed"}.get(state, state.name.lower())
        trial.set_user_attr("record", [params, word, value, perf_counter() - started])
        study.tell(trial, value if state == TrialState.COMPLETE else None, state)

    def _fit(
        self, candidate: Algorithm, trial: optuna.Trial, scores: dict[int | None, float]
    ) -> None:
        """Record the score at some epochs and, under None, at the end."""
        may_stop = "epochs" in type(candidate).model_fields and "epochs" not in self.fixed

        def check(epoch: Epoch) -> None:
            step, rest = divmod(epoch.number, -(-epoch.total // _CHECKS))
            if rest or epoch.number == epoch.total or not may_stop:
                return
            score = self._score(recommender(candidate, epoch.scorer(), self.fit, self.context))
            scores[epoch.number] = score
            trial.report(score, step)
            if trial.should_prune():
                raise optuna.TrialPruned
            signed = [sign(self.metric) * score for score in scores.values()]
            if np.argmax(signed) < len(signed) - _PATIENCE:
                raise _Stop

        with suppress(_Stop):
            context = replace(self.context, on_epoch=check, facts={})
            scores[None] = self._score(train(candidate, self.fit, context))

    def _score(self, model: Recommender) -> float:
        k, is_error = cutoff(self.metric) or 10, self.metric in ERRORS
        found = evaluate(model, self.validation, k, "ratings" if is_error else "ranking").metrics
        if self.metric not in found:
            raise RecsysError(f"The validation part gives no {self.metric}.")
        return found[self.metric]


class _Unlocked(optuna.storages.journal._file.BaseJournalFileLock):
    """A journal has one writer. Optuna's own lock would outlive a process that is killed."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _finished(study: optuna.Study) -> list[Trial]:
    trials = study.get_trials(deepcopy=False)
    return [Trial(*trial.user_attrs["record"]) for trial in trials if trial.state.is_finished()]


def _distribution(values: Any) -> BaseDistribution:
    if not isinstance(values, Between):
        return CategoricalDistribution(values)
    if isinstance(values.low, int):
        return IntRange(values.low, int(values.high), log=values.log)
    return FloatRange(values.low, values.high, log=values.log)
