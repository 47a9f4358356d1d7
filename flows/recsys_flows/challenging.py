"""Sets a run's models against the champion's recipes, on the run's own validation part."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from recsys.data.preparing import Prepared
from recsys.errors import RecsysError
from recsys_flows import fitting, gate
from recsys_flows.entrants import Entrant, entrants_for
from recsys_flows.gate import Contender, Verdict
from recsys_flows.outcome import Outcome, Result, Use
from recsys_flows.progress import log
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking import runs
from recsys_flows.tracking.registry import Champion, same_recipe

_FLOORS = {"ranker": "popular", "predictor": "bias"}


def challenge(
    champion: Champion | None, outcome: Outcome, spec: ExperimentSpec, prepared: Path
) -> dict[Use, Verdict]:
    """A verdict for the ranker and, on ratings, one for the predictor."""
    metrics: dict[Use, str] = {"ranker": spec.ranking_metric, "predictor": spec.rating_metric}
    members, verdicts = champion.members if champion else {}, {}
    for use, metric in metrics.items():
        if champion and use in members:
            verdicts[use] = _defend(champion, use, metric, outcome, spec, prepared)
        elif use in outcome.best:
            best = recipe_of(outcome.result(outcome.best[use]))
            reason = f"{best.label} is the first {use}, as the best on the validation part."
            verdicts[use] = Verdict(action="first", recipe=best, reason=reason, metric=metric)
    if "ranker" not in verdicts:
        raise RecsysError("No model could be scored as a ranker.")
    return verdicts


def recipe_of(result: Result) -> Entrant:
    """With every parameter fixed, as it was tuned."""
    return Entrant(label=result.label, source=result.source, params=result.params)


def _defend(
    champion: Champion,
    use: Use,
    metric: str,
    outcome: Outcome,
    spec: ExperimentSpec,
    prepared: Path,
) -> Verdict:
    held = champion.members[use].recipe
    try:
        holder = _contender(held, held, spec.model_copy(update={"tune": 0}), prepared)
    except OSError:
        raise
    except Exception as error:
        why = runs.reason_of(error)
        raise RecsysError(f"The champion's {use}, {held.label}, cannot be trained: {why}") from None
    entrants, _ = entrants_for(spec.models, fitting.open_fold(prepared, 0).train)
    by_label = {entrant.label: entrant for entrant in entrants}
    challengers, floor, personal = [], None, held.algorithm().role != "floor"
    for result in outcome.results:
        if result.error or f"validation_{metric}" not in result.metrics:
            continue
        recipe = recipe_of(result)
        # These fits are the contest's, from the cache.
        contender = _contender(by_label[result.label], recipe, spec, prepared)
        if result.model == _FLOORS[use]:
            floor = floor or contender
        # When the floor overtakes a personal model, the data is suspect: no cause to promote it.
        if same_recipe(recipe, held) or (result.role == "floor" and personal):
            continue
        if _is_barred(recipe, champion.barred_recipes.get(use, []), spec):
            log.info("%s was rolled back, so only `recsys promote` brings it back.", result.label)
        else:
            challengers.append(contender)
    return gate.decide(metric, holder, challengers, floor)


def _contender(
    entrant: Entrant, recipe: Entrant, spec: ExperimentSpec, prepared: Path
) -> Contender:
    folds = range(len(Prepared.open(prepared).fold_fingerprints))
    fits = [fitting.fit_fold(entrant, spec, prepared, fold) for fold in folds]
    tries = max(sum(len(fit.trials) for fit in fits), 1)
    return Contender(recipe, pd.concat(fit.per_user() for fit in fits), tries)


def _is_barred(recipe: Entrant, barred: Sequence[Entrant], spec: ExperimentSpec) -> bool:
    """Tuning would find a near twin of what was rolled back, so it bars the whole algorithm."""
    return any(
        other.source == recipe.source if spec.tune else same_recipe(other, recipe)
        for other in barred
    )
