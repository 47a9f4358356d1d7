"""How each algorithm does on items that nobody has rated yet, against `content`."""

import pandas as pd

from recsys.algorithms import Algorithm, create
from recsys.data.splitting import split
from recsys.errors import RecsysError
from recsys.evaluation.names import ERRORS, at, label, sign
from recsys.evaluation.protocol import evaluate
from recsys.training import train
from recsys_flows.report import charts, palette
from recsys_flows.report.charts import Axis, Bar, Rule
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Figure, Section, Table


def analyse(evidence: Evidence) -> Section:
    spec, data = evidence.spec, evidence.fold().train
    if data.item_attributes is None:
        raise RecsysError("Only attributes can describe an unrated item. Give them with --items.")
    warm, cold = split(data, "cold-items", spec.split.holdout, spec.seed)
    algorithms: dict[str, Algorithm] = {r.label: evidence.algorithm(r) for r in evidence.leaders()}
    if all(algorithm.name != "content" for algorithm in algorithms.values()):
        algorithms["content"] = create("content")
    scores = {
        name: evaluate(train(algorithm, warm, evidence.context()), cold, spec.k).metrics
        for name, algorithm in algorithms.items()
    }
    figures = [
        _figure(evidence, metric, values)
        for metric in (spec.ranking_metric, spec.rating_metric)
        if (values := {name: its[metric] for name, its in scores.items() if metric in its})
    ]
    shown = [*ERRORS, at("ndcg", spec.k), at("recall", spec.k)]
    frame = pd.DataFrame(scores.values(), columns=shown).dropna(axis="columns", how="all")
    frame = frame.rename(columns=label)
    frame.insert(0, "Model", list(scores))
    about = (
        f"{spec.split.holdout:.0%} of the items lose all their data, and each algorithm's best "
        f"models are fitted again and scored on those {len(cold):,} rows. They come from the "
        "training part. Lists rank the whole catalogue, so a cold item must outscore known ones."
    )
    return Section("Cold items", [*figures, Table("cold-items", "", frame)], [about])


def _figure(evidence: Evidence, metric: str, values: dict[str, float]) -> Figure:
    rows = [
        Bar(name, values[name], evidence.colours.get(name, palette.DATA))
        for name in sorted(values, key=lambda name: -sign(metric) * values[name])
    ]
    floor = Rule("floor: bias", values["bias"]) if metric in ERRORS and "bias" in values else None
    title = f"{label(metric)} on cold items"
    svg = charts.bars(title, rows, Axis(), floor, floor.value if floor else 0.0)
    caption = "Bars start at the floor: left of it is better." if floor else ""
    return Figure(f"cold-items-{metric}", svg, caption)
