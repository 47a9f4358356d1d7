"""Which model a command uses."""

from pathlib import Path

from recsys.errors import RecsysError
from recsys.recommender import Recommender
from recsys_flows.outcome import Use
from recsys_flows.progress import log

_FOR = {
    "ranker": "to recommend with",
    "predictor": "that predicts ratings. That takes data with ratings, and a model such as als",
}


def choose_model(use: Use, name: str | None, run: str | None) -> Recommender:
    """That in the folder or of the run `run`; else the champion; else the latest run's best."""
    if run and Path(run).is_dir():
        return Recommender.load(run)
    from recsys_flows.tracking import history, registry
    from recsys_flows.tracking.models import load_model

    history.open_store()
    if not run and (champion := registry.champion(name or history.experiment(None).name)):
        if use not in champion.members:
            raise RecsysError(f"The champion of {champion.name} has no model {_FOR[use]}.")
        member = champion.members[use]
        try:
            model = load_model(member.uri)
        except RecsysError as error:
            raise RecsysError(
                f"The champion of {champion.name} does not load. {error} "
                "`recsys rollback` restores the one before."
            ) from error
        about = champion.name, champion.version, member.recipe.label
        log.info("Using the champion of %s, version %d: %s.", *about)
        return model
    found = history.run(run, name)
    run_id, outcome = found.info.run_id, history.outcome(found)
    for result in outcome.results:
        if result.run_id == run_id and result.model_uri:
            log.info("Using %s as it was tested, so without the held-out data.", result.label)
            return load_model(result.model_uri)
    if run_id != outcome.run_id or use not in outcome.served:
        raise RecsysError(f"Run {run_id[:8]} has no model {_FOR[use]}.")
    log.info("Using %s of run %s, refitted on all the data.", outcome.best[use], run_id[:8])
    return load_model(outcome.served[use])
