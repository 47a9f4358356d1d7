"""Builds a run's report, and logs it to MLflow."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient

from recsys_flows.analyses import analyse
from recsys_flows.export import inert
from recsys_flows.outcome import Outcome
from recsys_flows.progress import progress
from recsys_flows.report import PAGE, page
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Figure, Section
from recsys_flows.report.sections import STANDARD
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking import runs


def publish(outcome: Outcome, spec: ExperimentSpec, prepared: Path) -> None:
    """Log `report.html`, and beside it each of its `plots` and `tables`."""
    evidence = Evidence(outcome, spec, prepared)
    with progress("Writing the report"):
        quality, *details = (build(evidence) for build in STANDARD)
    analyses = [analyse(name, evidence) for name in dict.fromkeys(spec.analyses)]
    sections = [s for s in (quality, *analyses, *details) if s.parts or s.text]
    with TemporaryDirectory() as folder:
        for name, text in (_files(sections) | {PAGE: page.render(evidence, sections)}).items():
            (path := Path(folder, name)).parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8", newline="")
        MlflowClient().log_artifacts(outcome.run_id, folder)
    for section in sections:
        for label, metrics in section.metrics.items():
            runs.log(outcome.result(label).run_id, metrics=metrics)


def _files(sections: Sequence[Section]) -> dict[str, str]:
    files = {}
    for part in (part for section in sections for part in section.parts):
        if isinstance(part, Figure):
            files[f"plots/{part.name}.svg"] = part.svg
        else:
            files[f"tables/{part.name}.csv"] = inert(part.frame).to_csv(index=False)
    return files
