"""Trains and evaluates each model of a run. One that fails does not stop the others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from recsys.data.preparing import Prepared
from recsys_flows import cluster, leaderboard, tasks
from recsys_flows.entrants import Entrant, entrants_for
from recsys_flows.fitting import Fit, open_fold
from recsys_flows.outcome import Outcome, Result
from recsys_flows.progress import log
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking import runs

Training = list[Callable[[], Fit]]
"""For each fold, a call that returns its fit: by doing it, or by waiting for a worker."""

_ALWAYS_SHARD = 10_000_000


def contest(spec: ExperimentSpec, prepared: Path, run_id: str) -> Outcome:
    entrants, left_out = entrants_for(spec.models, open_fold(prepared, 0).train)
    for name, reason in left_out.items():
        log.warning("Leaving out %s. %s", name, reason)
    results, main = [], (spec.ranking_metric, spec.rating_metric)
    with _trainings(entrants, spec, prepared) as trainings:
        for entrant, training in zip(entrants, trainings, strict=True):
            results.append(result := _compete(entrant, training, spec, prepared, run_id))
            log.info("[%d/%d] %s", len(results), len(entrants), leaderboard.line(result, main))
    return tasks.compare(results, left_out, spec, prepared, run_id)


def _compete(
    entrant: Entrant, training: Training, spec: ExperimentSpec, prepared: Path, parent_id: str
) -> Result:
    algorithm = entrant.algorithm()
    tags = {runs.KIND: "model", "role": algorithm.role}
    result = Result(
        model=algorithm.name,
        label=entrant.label,
        source=entrant.source,
        role=algorithm.role,
        run_id=runs.child_run(parent_id, entrant.label, tags),
        params=algorithm.model_dump(mode="json"),
    )
    try:
        fits = [fit() for fit in training]
    except OSError:
        # A full disk is no fault of this model's, and would fail the rest too.
        raise
    except Exception as error:
        result.error = runs.reason_of(error)
        runs.log(result.run_id, params={**result.params, "model": result.model, "seed": spec.seed})
        runs.end(result.run_id, "FAILED", result.error)
        return result
    return tasks.evaluate(result, fits, spec, prepared)


@contextmanager
def _trainings(
    entrants: Sequence[Entrant], spec: ExperimentSpec, prepared: Path
) -> Iterator[list[Training]]:
    """On one machine, models take turns at all the cores. On a cluster, they all start at once."""
    folds = range(len(Prepared.open(prepared).fold_fingerprints))
    trainings: list[Training] = [
        [partial(tasks.train, entrant, spec, prepared, fold) for fold in folds]
        for entrant in entrants
    ]
    if not spec.cluster:
        yield trainings
        return
    from prefect_dask.task_runners import DaskTaskRunner

    cluster.require_shared(prepared)
    sharded = _to_shard(entrants, spec, prepared, len(folds))
    with DaskTaskRunner(address=cluster.scheduler_address()) as runner:
        for entrant, training in zip(entrants, trainings, strict=True):
            if entrant in sharded:
                log.info("%s trains across all the workers.", entrant.label)
                continue
            job = {"entrant": entrant, "spec": spec, "prepared": prepared}
            training[:] = (
                runner.submit(tasks.train, job | {"fold": fold}).result for fold in folds
            )
        yield trainings


def _to_shard(
    entrants: Sequence[Entrant], spec: ExperimentSpec, prepared: Path, folds: int
) -> list[Entrant]:
    """Those that can be, if one worker is too small for them or most workers would be idle."""
    train, (slots, memory) = open_fold(prepared, 0).train, cluster.slots()
    fits = sum(entrant.algorithm().role != "floor" for entrant in entrants) * folds
    anyway = len(train) >= _ALWAYS_SHARD or (fits < slots and not spec.tune)
    return [
        entrant
        for entrant in entrants
        if entrant.algorithm().shards and (anyway or entrant.algorithm().memory(train) > memory / 2)
    ]
