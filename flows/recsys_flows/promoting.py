"""Makes a run's models the champion, by hand and without the gate."""

from collections.abc import Mapping
from pathlib import Path

from mlflow.entities import Run

from recsys.data.interactions import Scale
from recsys.errors import RecsysError
from recsys_flows import belongings, fitting
from recsys_flows.challenging import recipe_of
from recsys_flows.entrants import Entrant
from recsys_flows.gate import DataShape
from recsys_flows.outcome import Outcome, Use
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking import history, registry
from recsys_flows.tracking.models import load_model, log_model
from recsys_flows.tracking.registry import Champion, Member, same_recipe


def promote_run(run: Run) -> tuple[Champion, bool]:
    """The champion afterwards, and whether it has changed."""
    outcome, parent = history.outcome(run), history.parent_of(run)
    recipes = _recipes(run.info.run_id, outcome)
    spec = ExperimentSpec(seed=int(parent.data.params["seed"]))
    counts = {key.removeprefix("data/"): value for key, value in parent.data.metrics.items()}
    with registry.lock():
        old = registry.champion(outcome.name)
        if old and old.run_id == outcome.run_id and old.recipes == recipes:
            return old, False
        members = fitted(recipes, outcome, spec, belongings.prepared(outcome.split_fingerprint))
        ranker = load_model(members["ranker"].uri)
        new = Champion(
            name=outcome.name,
            run_id=outcome.run_id,
            members=members,
            data=shape_of(counts, ranker.scale),
            data_fingerprint=parent.data.tags["data_fingerprint"],
            repeats=ranker.repeats,
        )
        return registry.promote(new, "Promoted by hand."), True


def fitted(
    recipes: Mapping[Use, Entrant], outcome: Outcome, spec: ExperimentSpec, prepared: Path | None
) -> dict[Use, Member]:
    """Each recipe, trained on all of the run's data. The run has done that for its best."""
    known = [
        Member(recipe=recipe_of(outcome.result(outcome.best[use])), uri=uri)
        for use, uri in outcome.served.items()
    ]
    members = {}
    for use, recipe in recipes.items():
        if not (uri := next((m.uri for m in known if same_recipe(m.recipe, recipe)), None)):
            if not prepared:
                raise RecsysError(
                    f"{recipe.label} must be refitted on all the data of run {outcome.run_id[:8]}, "
                    "which is not in this machine's cache. Run the experiment again."
                )
            folder = fitting.fit_all(recipe, spec, prepared).model_folder
            uri = log_model(outcome.run_id, folder, f"champion-{use}")
        members[use] = Member(recipe=recipe, uri=uri)
        known.append(members[use])
    return members


def shape_of(counts: Mapping[str, float], scale: Scale | None) -> DataShape:
    parts = ("train_rows", "test_rows", "test_repeats")
    return DataShape(rows=round(sum(counts.get(part, 0) for part in parts)), scale=scale)


def _recipes(run_id: str, outcome: Outcome) -> dict[Use, Entrant]:
    """The run's best. A model's own run puts that model in their place, for what it is made for."""
    recipes = {use: recipe_of(outcome.result(label)) for use, label in outcome.best.items()}
    if run_id != outcome.run_id:
        result = next((result for result in outcome.results if result.run_id == run_id), None)
        if not result or result.error:
            what = "a model that failed" if result else "a trial of a search"
            raise RecsysError(f"Run {run_id[:8]} is {what}. Try its parent, {outcome.run_id[:8]}.")
        recipe = recipe_of(result)
        if recipe.algorithm().task != "rating":
            recipes["ranker"] = recipe
        if "validation_rmse" in result.metrics:
            recipes["predictor"] = recipe
    if "ranker" not in recipes:
        raise RecsysError(f"Run {run_id[:8]} has no ranker to promote.")
    return recipes
