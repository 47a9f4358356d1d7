"""The flow that a schedule runs: an experiment, then the gate, then the registry."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow.entities import Run
from prefect import flow

from recsys.data.download import Download, readable
from recsys.data.preparing import Prepared
from recsys.errors import RecsysError
from recsys_flows import cleaning, gate, tasks
from recsys_flows import export as exporting
from recsys_flows.challenging import challenge
from recsys_flows.contest import contest
from recsys_flows.experiment import refit_best, tracked
from recsys_flows.gate import DataShape, Verdict
from recsys_flows.outcome import ModelsFailedError, Outcome, Use
from recsys_flows.progress import log
from recsys_flows.promoting import fitted, shape_of
from recsys_flows.servers import claim
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking import decisions, registry, runs
from recsys_flows.tracking.models import load_model
from recsys_flows.tracking.registry import Champion

_BY_HAND = "If that is as it should be, use `recsys run` and then `recsys promote`."


@flow(flow_run_name="{spec.name}", on_running=[claim], persist_result=False)
def retrain(spec: ExperimentSpec, export: str | None = None) -> None:
    """Refit the champion on the latest data, or replace it with a model that is proven better.

    `export` is a .csv or .parquet file for everyone's recommendations.
    """
    with tracked(spec) as run_id:
        if export:
            exporting.check_target(Path(export))
        files = tasks.download(spec)
        inputs, outcome = _digest(files, spec), None
        before, champion = decisions.note_inputs(run_id, inputs), registry.champion(spec.name)
        if champion and (reason := _why_wait(champion, inputs, before)):
            decisions.log_decision(run_id, "unchanged", reason)
        else:
            with _refusals(run_id):
                prepared = tasks.preprocess(files, spec, run_id)
                check_data(prepared, champion)
            outcome = contest(spec, prepared, run_id)
            _refit_best(outcome, spec, prepared)
            tasks.report(outcome, spec, prepared)
            with _refusals(run_id) as verdicts:
                verdicts |= judge(champion, outcome, spec, prepared)
                promote(verdicts, champion, outcome, spec, prepared, inputs)
            registry.retire(spec.name, cleaning.champions_to_keep())
        if export:
            write_export(spec.name, Path(export), run_id, before)
        if outcome and outcome.failures:
            raise ModelsFailedError(outcome)


judge = tasks.stage("gate")(challenge)


@tasks.stage("check the data")
def check_data(prepared: Path, champion: Champion | None) -> None:
    if champion and (fault := gate.fault_in(_shape(prepared), champion.data)):
        raise RecsysError(f"{fault} {_BY_HAND}")


@tasks.stage("promote")
def promote(
    verdicts: Mapping[Use, Verdict],
    old: Champion | None,
    outcome: Outcome,
    spec: ExperimentSpec,
    prepared: Path,
    inputs: str,
) -> None:
    """Refit the gate's choices on all the data, and make them the champion."""
    if refused := [verdict.reason for verdict in verdicts.values() if verdict.action == "refuse"]:
        raise RecsysError(" ".join([*refused, _BY_HAND]))
    reason = " ".join(verdict.reason for verdict in verdicts.values())
    news = dict.fromkeys(v.recipe.label for v in verdicts.values() if v.action != "refit")
    basis = Prepared.open(prepared).data_fingerprint, spec.split.repeats
    if old and not news and (old.data_fingerprint, old.repeats) == basis and _loads(old):
        reason += " The champion was trained on this very data."
        decisions.log_decision(outcome.run_id, "kept", reason, verdicts)
        return
    new = Champion(
        name=spec.name,
        run_id=outcome.run_id,
        members=fitted({use: v.recipe for use, v in verdicts.items()}, outcome, spec, prepared),
        data=_shape(prepared),
        data_fingerprint=basis[0],
        repeats=spec.split.repeats,
        inputs=inputs,
        barred_recipes=old.barred_recipes if old else {},
    )
    with registry.lock():
        if registry.champion(spec.name) != old:
            raise RecsysError("The champion was changed during this run, and stays as it is now.")
        new = registry.promote(new, reason)
    decision = f"promoted {', '.join(news)}" if news else "refitted"
    decisions.log_decision(outcome.run_id, decision, f"{reason} The champion is {new}.", verdicts)


@tasks.stage("export")
def write_export(name: str, out: Path, run_id: str, before: Run | None) -> None:
    """Unless the last run left this very file, from this very champion."""
    champion = registry.champion(name)
    assert champion
    uri = champion.members["ranker"].uri
    mark = f"{uri} {out.absolute()}"
    if not (out.exists() and before and before.data.tags.get(decisions.EXPORTED) == mark):
        log.info(
            "Wrote %s recommendations to %s.", f"{exporting.export(load_model(uri), out):,}", out
        )
    runs.log(run_id, tags={decisions.EXPORTED: mark})


def _refit_best(outcome: Outcome, spec: ExperimentSpec, prepared: Path) -> None:
    """A model that fails only on all the data must not hold up the champion either."""
    try:
        refit_best(outcome, spec, prepared)
    except OSError:
        raise
    except Exception as error:
        label = next(label for use, label in outcome.best.items() if use not in outcome.served)
        outcome.result(label).error = runs.reason_of(error)


@contextmanager
def _refusals(run_id: str) -> Iterator[dict[Use, Verdict]]:
    """An error in the block is a decision too. It is logged with the verdicts so far."""
    verdicts: dict[Use, Verdict] = {}
    try:
        yield verdicts
    except RecsysError as error:
        decisions.log_decision(run_id, "refused", runs.reason_of(error), verdicts)
        raise RecsysError(f"Nothing was promoted. {error}") from None


def _why_wait(champion: Champion, inputs: str, before: Run | None) -> str | None:
    """Why there is nothing to train, if so."""
    if inputs in champion.barred_inputs:
        reason = "What this data and spec gave was rolled back. Waiting for either to change."
    elif before and (before.info.status, before.data.tags[decisions.INPUTS]) == (
        "FINISHED",
        inputs,
    ):
        reason = "The data and the spec are as in the last run."
    else:
        return None
    return reason if _loads(champion) else None


def _loads(champion: Champion) -> bool:
    with suppress(RecsysError):
        champion.check()
        return True
    return False


def _digest(files: Download, spec: ExperimentSpec) -> str:
    """Of all that decides the models: the data's content and not its address, nor who computes."""
    settings = spec.model_dump(exclude={"threads", "cluster", "data"})
    reading = spec.data.model_dump(exclude=set(spec.data.locations))
    with readable():
        own_code = [Path(m.name).read_bytes() for m in spec.models if m.name.endswith(".py")]
    return hashlib.sha256(repr((files.digest, settings, reading, own_code)).encode()).hexdigest()[
        :16
    ]


def _shape(prepared: Path) -> DataShape:
    opened = Prepared.open(prepared)
    return shape_of(opened.counts, opened.data.scale)
