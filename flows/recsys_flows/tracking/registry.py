"""Champions in MLflow's Model Registry: the ranker is NAME, the rating predictor NAME+predictor.

The ranker's version names its predictor's. So one write, that of the alias `NAME@champion`, changes
both, and a promotion that is killed has either happened or not.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

from filelock import BaseFileLock, FileLock
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from pydantic import BaseModel, ValidationError

from recsys.errors import RecsysError
from recsys.home import home
from recsys_flows.entrants import Entrant
from recsys_flows.gate import DataShape
from recsys_flows.outcome import Use
from recsys_flows.tracking.history import every
from recsys_flows.tracking.models import load_model, model_id

ALIAS = "champion"
_RECORD, _PREDICTOR_OF = "recsys.champion", "recsys.predictor_of"


class Member(BaseModel):
    """A model that was fitted on all the data, and how to fit it again."""

    recipe: Entrant
    uri: str


class Champion(BaseModel):
    """A ranker and, for ratings, a predictor. The ranker's version keeps this as a tag."""

    name: str
    run_id: str
    members: dict[Use, Member]
    data: DataShape
    data_fingerprint: str
    repeats: bool
    inputs: str | None = None
    """The digest of the data and the spec of the scheduled run that promoted it, if one did."""
    versions: dict[Use, int] = {}
    earlier: list[int] = []
    """The versions that rollbacks go back through, the latest first."""
    barred_recipes: dict[Use, list[Entrant]] = {}
    barred_inputs: list[str] = []
    """What was rolled back. A schedule does not bring it back; a promotion by hand may."""

    @classmethod
    def of(cls, version: ModelVersion) -> Self:
        try:
            found = cls.model_validate_json(version.tags.get(_RECORD, ""))
        except ValidationError:
            raise RecsysError(
                f"Version {version.version} of the registered model {version.name!r} was not made "
                f"by this recsys. Choose another --name, or take its alias {ALIAS} away in MLflow."
            ) from None
        found.name, found.versions["ranker"] = version.name, int(version.version)
        return found

    @property
    def version(self) -> int:
        return self.versions["ranker"]

    @property
    def recipes(self) -> dict[Use, Entrant]:
        return {use: member.recipe for use, member in self.members.items()}

    def __str__(self) -> str:
        models = ", ".join(f"{use} {recipe.label}" for use, recipe in self.recipes.items())
        return f"version {self.version} ({models}; run {self.run_id[:8]})"

    def summary(self) -> dict[str, Any]:
        models = {
            str(use): {
                "uri": f"models:/{model_name(self.name, use)}/{self.versions[use]}",
                "model": member.recipe.label,
                "params": member.recipe.params,
            }
            for use, member in self.members.items()
        }
        return {"name": self.name, "version": self.version, "run_id": self.run_id, **models}

    def check(self) -> None:
        """Raise unless its models load."""
        for uri in {member.uri for member in self.members.values()}:
            load_model(uri)


def model_name(name: str, use: Use) -> str:
    # No experiment's name has a plus in it.
    return name if use == "ranker" else f"{name}+predictor"


def lock() -> BaseFileLock:
    """Hold it from reading a champion to replacing it, and while deleting models."""
    return FileLock(home() / "mlflow" / "registry.lock", is_singleton=True)


def champion(name: str) -> Champion | None:
    if (number := _aliases(name).get(ALIAS)) is None:
        return None
    found = Champion.of(MlflowClient().get_model_version(name, str(number)))
    _point_predictor(found)
    return found


def promote(new: Champion, reason: str) -> Champion:
    """Register its models and make it the champion."""
    client = MlflowClient()
    with lock():
        new.check()
        old, new = champion(new.name), new.model_copy(deep=True)
        existing = _versions(new.name)
        new.earlier = [n for n in (old.version, *old.earlier) if n in existing] if old else []
        # The ranker comes last, to record the predictor's version.
        for use in sorted(new.members, key=lambda use: use == "ranker"):
            name, member = model_name(new.name, use), new.members[use]
            _register(name)
            tags = {"model": member.recipe.label}
            tags |= (
                {_RECORD: new.model_dump_json()} if use == "ranker" else {_PREDICTOR_OF: new.name}
            )
            made = client.create_model_version(
                name,
                member.uri,
                new.run_id,
                tags,
                description=reason,
                model_id=model_id(member.uri),
            )
            new.versions[use] = int(made.version)
        _crown(new)
    return new


def rollback(name: str) -> tuple[Champion, Champion]:
    """Restore the champion before this one. Returns the one that left, and the one restored."""
    with lock():
        if not (old := champion(name)):
            raise RecsysError(f"{name} has no champion. Make one with: recsys promote")
        existing = _versions(name)
        if not (earlier := [existing[number] for number in old.earlier if number in existing]):
            raise RecsysError(f"{name} has no champion before {old} to go back to.")
        new = Champion.of(earlier[0])
        new.check()
        new.barred_inputs = [*old.barred_inputs, *filter(None, [old.inputs])]
        new.barred_recipes = dict(old.barred_recipes)
        for use, recipe in old.recipes.items():
            if use in new.members and not same_recipe(recipe, new.recipes[use]):
                new.barred_recipes[use] = [*old.barred_recipes.get(use, []), recipe]
        MlflowClient().set_model_version_tag(name, str(new.version), _RECORD, new.model_dump_json())
        _crown(new)
    return old, new


def retire(name: str, keep: int) -> None:
    """Unregister what a schedule promoted, except the `keep` latest and any with an alias."""
    client = MlflowClient()
    with lock():
        if not (current := champion(name)):
            return
        ours = {n: Champion.of(v) for n, v in _versions(name).items() if _RECORD in v.tags}
        by_need = dict.fromkeys([current.version, *current.earlier, *sorted(ours, reverse=True)])
        aliased = set(_aliases(name).values())
        for number in [n for n in by_need if n in ours][keep:]:
            if ours[number].inputs and number not in aliased:
                client.delete_model_version(name, str(number))
                del ours[number]
        predictors = model_name(name, "predictor")
        needed = {each.versions.get("predictor") for each in ours.values()}
        needed |= set(_aliases(predictors).values())
        for number, version in _versions(predictors).items():
            # A later one may belong to a promotion that another machine is making.
            past = number < current.versions.get("predictor", 0)
            if past and number not in needed and _PREDICTOR_OF in version.tags:
                client.delete_model_version(predictors, str(number))


def same_recipe(one: Entrant, other: Entrant) -> bool:
    return (one.source, one.params) == (other.source, other.params)


def all_versions() -> Iterator[ModelVersion]:
    """Of every registered model, ours or not."""
    return every(MlflowClient().search_model_versions)


def _crown(new: Champion) -> None:
    MlflowClient().set_registered_model_alias(new.name, ALIAS, str(new.version))
    # Read again: another machine may have promoted meanwhile, and the predictor must follow that.
    champion(new.name)


def _point_predictor(found: Champion) -> None:
    """The predictor's alias follows the ranker's, also if a promotion was killed between them."""
    name, wanted = model_name(found.name, "predictor"), found.versions.get("predictor")
    if _aliases(name).get(ALIAS) == wanted:
        return
    # We do not rely on that alias ourselves, so one who may only read the registry can go on.
    with suppress(MlflowException), lock():
        if _aliases(found.name).get(ALIAS) != found.version:
            return
        if wanted:
            MlflowClient().set_registered_model_alias(name, ALIAS, str(wanted))
        else:
            MlflowClient().delete_registered_model_alias(name, ALIAS)


def _register(name: str) -> None:
    try:
        MlflowClient().create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _aliases(name: str) -> Mapping[str, int]:
    try:
        aliases = MlflowClient().get_registered_model(name).aliases
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return {}
    return {alias: int(number) for alias, number in aliases.items()}


def _versions(name: str) -> dict[int, ModelVersion]:
    found = every(MlflowClient().search_model_versions, f"name = '{name}'")
    return {int(version.version): version for version in found}
