"""What a scheduled run decided and why, on its MLflow run, and what the run before it did."""

from collections.abc import Mapping

from mlflow import MlflowClient
from mlflow.entities import Run

from recsys.evaluation.names import label
from recsys_flows.gate import Verdict
from recsys_flows.outcome import Use
from recsys_flows.progress import log
from recsys_flows.tracking import runs

DECISION, INPUTS, EXPORTED = "decision", "recsys.inputs", "recsys.exported"
_TAG_LENGTH = 7900


def log_decision(
    run_id: str, decision: str, reason: str, verdicts: Mapping[Use, Verdict] = {}
) -> None:
    """The evidence heads the run's description, and is kept whole as an artifact."""
    client = MlflowClient()
    log.info("Decision: %s. %s", decision, reason)
    tables = [_table(use, verdict) for use, verdict in verdicts.items() if verdict.comparisons]
    text = "\n\n".join([f"**Decision: {decision}.** {reason}", *tables])
    evidence = {str(use): verdict.model_dump() for use, verdict in verdicts.items()}
    client.log_dict(run_id, {"decision": decision, "reason": reason, **evidence}, "decision.json")
    leaderboard = client.get_run(run_id).data.tags.get(runs.DESCRIPTION, "")
    description = f"{text}\n\n{leaderboard}".strip()[:_TAG_LENGTH]
    runs.log(run_id, tags={DECISION: decision, runs.DESCRIPTION: description})


def note_inputs(run_id: str, inputs: str) -> Run | None:
    """Record what this run works on. Returns the last scheduled run that got as far."""
    client = MlflowClient()
    query = f"tags.`{runs.KIND}` = 'experiment' and tags.`{INPUTS}` != ''"
    before = client.search_runs([client.get_run(run_id).info.experiment_id], query, max_results=1)
    runs.log(run_id, tags={INPUTS: inputs})
    return next(iter(before), None)


def _table(use: Use, verdict: Verdict) -> str:
    lines = [[use.title(), "Role", label(verdict.metric), "p"], ["---", "---", "---:", "---:"]]
    for row in verdict.comparisons:
        p = "" if row.p_value is None else f"{row.p_value:.2g}"
        lines.append([f"`{row.label}`".replace("|", "\\|"), row.role, f"{row.value:.4f}", p])
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return (
        f"{grid}\n\nOn the validation part, over {verdict.users:,} users. A challenger's p is "
        "against the champion, corrected for all that were tried; the floor's, against the choice."
    )
