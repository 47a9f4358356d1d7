"""Whether the values are ratings or implicit feedback."""

import numpy as np

from recsys.arrays import Floats
from recsys.data.interactions import Feedback
from recsys.data.notes import Notes
from recsys.data.reading.roles import VALUES, Roles
from recsys.data.reading.table import Table
from recsys.errors import RecsysError


def feedback_of(values: Floats, table: Table, roles: Roles, asked: str, notes: Notes) -> Feedback:
    role = next((role for role in VALUES if role in roles), None)
    low, high = float(values.min()), float(values.max())
    if asked == "ratings" and role is None:
        raise RecsysError(f"{table.name} has no rating column. Name it with --columns rating=NAME.")
    if asked != "auto":
        rated = asked == "ratings"
    elif low == high:
        rated = False
    elif role != "value":
        rated = role == "rating"
    elif (guess := _by_shape(values, low, high)) is not None:
        rated = guess
    else:
        raise RecsysError(
            f"{table.name}: the values in {table.label(roles[role])}, from {low:g} to {high:g}, "
            "could be ratings or counts. Say which with --feedback ratings or --feedback implicit."
        )
    if rated:
        notes.say(f"Read ratings from {low:g} to {high:g}.")
        return "ratings"
    if role is None:
        notes.say("Read implicit feedback: there is no rating column, so each row counts once.")
    elif low == high:
        notes.say(f"Read implicit feedback: every value is {low:g}.")
    else:
        notes.say(f"Read implicit feedback: counts from {low:,.10g} to {high:,.10g}.")
    return "implicit"


def _by_shape(values: Floats, low: float, high: float) -> bool | None:
    """True for ratings, False for counts, which crowd at the bottom of their range."""
    if low < 0:
        return True if high <= 100 else None
    if high > 100:
        return False
    mostly_ones = low == 1 and len(values) >= 50 and 2 * np.count_nonzero(values == 1) > len(values)
    return True if high <= 10 and not mostly_ones else None
