"""Trains and evaluates each model of a run. One that fails does not stop the others."""

from pathlib import Path

from recsys.data.preparing import Prepared
from recsys_flows import leaderboard, tasks
from recsys_flows.entrants import Entrant, entrants_for
from recsys_flows.fitting import open_fold
from recsys_flows.outcome import Outcome, Result
from recsys_flows.progress import log
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking import runs


def contest(spec: ExperimentSpec, prepared: Path, run_id: str) -> Outcome:
    entrants, left_out = entrants_for(spec.models, open_fold(prepared, 0).train)
    for name, reason in left_out.items():
        log.warning("Leaving out %s. %s", name, reason)
    results, main = [], (spec.ranking_metric, spec.rating_metric)
    for number, entrant in enumerate(entrants, start=1):
        results.append(result := compete(entrant, spec, prepared, run_id))
        log.info("[%d/%d] %s", number, len(entrants), leaderboard.line(result, main))
    return tasks.compare(results, left_out, spec, prepared, run_id)


def compete(entrant: Entrant, spec: ExperimentSpec, prepared: Path, parent_id: str) -> Result:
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
        folds = range(len(Prepared.open(prepared).fold_fingerprints))
        fits = [tasks.train(entrant, spec, prepared, fold) for fold in folds]
    except OSError:
        # A full disk is no fault of this model's, and would fail the rest too.
        raise
    except Exception as error:
        result.error = runs.reason_of(error)
        runs.log(result.run_id, params={**result.params, "model": result.model, "seed": spec.seed})
        runs.end(result.run_id, "FAILED", result.error)
        return result
    return tasks.evaluate(result, fits, spec, prepared)
