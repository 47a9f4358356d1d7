"""An outcome in words and as a table of text, for the terminal, MLflow and the report alike."""

from collections.abc import Iterable
from typing import NamedTuple

from recsys.evaluation.names import at, cutoff, label
from recsys_flows.outcome import Outcome, Result

MARKS = {"best": "★", "tied": "≈", "better": "▲", "worse": " "}
_MEANINGS = {
    "best": "chosen on the validation part",
    "tied": "cannot be told apart from it",
    "better": "beat it on the test part",
}


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    legend: str


def table(outcome: Outcome) -> Table:
    main = list(outcome.main_metrics.values())
    k = cutoff(outcome.objective) or 10
    wanted = [
        outcome.objective,
        outcome.main_metrics.get("ranker"),
        at("recall", k),
        at("coverage", k),
    ]
    metrics = [
        metric
        for metric in dict.fromkeys([*wanted, outcome.main_metrics.get("predictor")])
        if metric and any(metric in result.metrics for result in outcome.results)
    ]
    rows = [
        [result.label, *(cell(result, metric, metric in main) for metric in metrics), _time(result)]
        for result in outcome.results
    ]
    used = {standing for result in outcome.results for standing in result.standing.values()}
    legend = [f"{MARKS[key]} {meaning}" for key, meaning in _MEANINGS.items() if key in used]
    legend.append("± 95% interval")
    if any("fit_seconds_std" in result.metrics for result in outcome.results):
        legend.append("sd over the folds")
    return Table(["Model", *map(label, metrics), "Fit"], rows, "; ".join(legend))


def cell(result: Result, metric: str, with_evidence: bool = True) -> str:
    if metric not in result.metrics:
        return ""
    text = f"{result.metrics[metric]:.3f}"
    if not with_evidence:
        return text
    if metric in result.intervals:
        low, high = result.intervals[metric]
        text += f" ±{max(high - result.metrics[metric], result.metrics[metric] - low):.3f}"
    if (spread := result.metrics.get(f"{metric}_std")) is not None:
        text += f" sd {spread:.3f}"
    return f"{text} {MARKS[result.standing.get(metric, 'worse')]}"


def line(result: Result, metrics: Iterable[str]) -> str:
    """For the log, as each model finishes."""
    scores = [f"{label(m)} {result.metrics[m]:.3f}" for m in metrics if m in result.metrics]
    return f"{result.label}: {', '.join([*scores, _time(result)])}"


def verdict(outcome: Outcome) -> str:
    """A sentence for the best ranker, and one for the best rating predictor."""
    sentences = []
    for use, name in outcome.best.items():
        metric, best = outcome.main_metrics[use], outcome.result(name)
        text = f"{name} {'ranks' if use == 'ranker' else 'predicts ratings'} best"
        if metric in best.metrics:
            text += f": {label(metric)} {best.metrics[metric]:.3f}"
        floor_model = "popular" if use == "ranker" else "bias"
        floors = [r for r in outcome.results if r.model == floor_model and metric in r.metrics]
        if best.role == "floor":
            text += ", as no personal model beat this floor on the validation part"
        elif floors:
            text += f", against {floors[0].metrics[metric]:.3f} for {floors[0].label}"
            if floors[0].standing.get(metric) != "worse":
                text += ", which it does not beat clearly"
        sentences.append(f"{text}.")
    return " ".join(sentences) or "No model could be scored."


def markdown(outcome: Outcome) -> str:
    headings, rows, legend = table(outcome)
    lines = [headings, ["---", *["---:"] * (len(headings) - 1)]]
    lines += [[f"`{name}`".replace("|", "\\|"), *cells] for name, *cells in rows]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"**{verdict(outcome)}**\n\n{grid}\n\nTested on {outcome.split}. {legend}."


def _time(result: Result) -> str:
    if result.error:
        return "failed"
    seconds = result.metrics["fit_seconds"]
    if seconds < 1:
        return f"{max(1000 * seconds, 1):.0f} ms"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:,.0f} s"
