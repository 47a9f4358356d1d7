"""Decides what a scheduled run promotes. It reads scores and returns verdicts, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from recsys.data.interactions import Scale
from recsys.evaluation.comparison import LEVEL, Estimate
from recsys.evaluation.names import ERRORS, label, sign
from recsys_flows.entrants import Entrant

FEWEST_USERS = 30
"""Most users' scores are zero, so with fewer the t-test's small p-values cannot be trusted."""
MOST_SHRINKAGE = 0.3
MOST_SCALE_DRIFT = 0.15
"""As a share of the scale's length: half stars may arrive, a zero may not."""


class DataShape(BaseModel, frozen=True):
    rows: int
    scale: Scale | None
    """None for implicit feedback."""


@dataclass(frozen=True, eq=False)
class Contender:
    recipe: Entrant
    per_user: pd.DataFrame
    """Its scores on the validation part, which it was not trained on."""
    tries: int = 1
    """It is the best of this many settings, all scored on that same part."""


class Comparison(BaseModel):
    label: str
    role: Literal["champion", "challenger", "floor"]
    value: float
    p_value: float | None = None
    """A challenger's against the champion, corrected; the floor's against the one chosen."""


class Verdict(BaseModel):
    action: Literal["first", "takeover", "refit", "refuse"]
    recipe: Entrant
    reason: str
    metric: str
    users: int = 0
    comparisons: list[Comparison] = []


def fault_in(data: DataShape, before: DataShape) -> str | None:
    """Why `data` cannot be a later state of what the champion was trained on."""
    if _other_scale(data.scale, before.scale):
        return f"The data has {_in_words(data)}, and the champion's had {_in_words(before)}."
    if data.rows < (1 - MOST_SHRINKAGE) * before.rows:
        return f"The data has shrunk from {before.rows:,} rows to {data.rows:,}."
    return None


def decide(
    metric: str, champion: Contender, challengers: Sequence[Contender], floor: Contender | None
) -> Verdict:
    """The best challenger that beats the champion in a paired test, or else the champion."""
    everyone = [champion, *challengers, *filter(None, [floor])]
    users, held = _known_to_all(everyone, metric), champion.recipe.label
    if len(users) < FEWEST_USERS:
        reason = f"{held} stays: {len(users)} users are too few to compare models on."
        return Verdict(
            action="refit", recipe=champion.recipe, reason=reason, metric=metric, users=len(users)
        )
    score = {c: Estimate.of(c.per_user[c.per_user.index.isin(users)], metric) for c in everyone}

    def merit(contender: Contender) -> float:
        return sign(metric) * score[contender].value

    # Bonferroni, over every setting that had a chance to be lucky on these users. The test is
    # two-sided, so luck wins at most LEVEL / 2 for the ranker, and as much for the predictor.
    tries = sum(challenger.tries for challenger in challengers)
    p = {c: min(tries * score[c].p_value(score[champion]), 1.0) for c in challengers}
    winners = [c for c in challengers if p[c] < LEVEL and merit(c) > merit(champion)]
    chosen = max(winners, key=merit, default=champion)

    def row(who: Contender, role: str, p_value: float | None = None) -> Comparison:
        facts = {"label": who.recipe.label, "value": score[who].value, "p_value": p_value}
        return Comparison.model_validate(facts | {"role": role})

    def against(other: Contender, p_value: float) -> str:
        values = f"{score[chosen].value:.4f} against {score[other].value:.4f}"
        return f"{label(metric)} {values}, p = {p_value:.2g}"

    rows = [row(champion, "champion")]
    rows += [row(c, "challenger", p[c]) for c in sorted(challengers, key=merit, reverse=True)]
    verdict = Verdict(
        action="refit",
        recipe=chosen.recipe,
        reason=f"{held} stays: no challenger is significantly better on {label(metric)}.",
        metric=metric,
        users=len(users),
        comparisons=rows,
    )
    if winners:
        verdict.action = "takeover"
        verdict.reason = f"{chosen.recipe.label} beats {held}: {against(champion, p[chosen])}."
    if floor:
        p_floor = score[floor].p_value(score[chosen])
        verdict.comparisons.append(row(floor, "floor", p_floor))
        if p_floor < LEVEL and merit(floor) > merit(chosen):
            verdict.action = "refuse"
            verdict.reason = (
                f"{chosen.recipe.label} is worse than the floor, {floor.recipe.label}: "
                f"{against(floor, p_floor)}."
            )
    return verdict


def _known_to_all(contenders: Sequence[Contender], metric: str) -> pd.Index:
    """Any model gives the same fallback to a user it does not know, which tells nothing."""
    column, users = "squared_error" if metric in ERRORS else metric, None
    for contender in contenders:
        table = contender.per_user.reindex(columns=["history", column])
        known = table.index[(table["history"] > 0) & table[column].notna()].unique()
        users = known if users is None else users.intersection(known)
    return users


def _other_scale(now: Scale | None, before: Scale | None) -> bool:
    if now is None or before is None:
        return now != before
    drift = max(abs(now.low - before.low), abs(now.high - before.high))
    return drift > MOST_SCALE_DRIFT * (before.high - before.low)


def _in_words(data: DataShape) -> str:
    return "ratings from {:g} to {:g}".format(*data.scale) if data.scale else "implicit feedback"
