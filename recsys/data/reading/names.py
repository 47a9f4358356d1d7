"""The usual names of columns."""

import re

_USER = "user customer reviewer member visitor client account buyer shopper listener reader viewer"
_USER += " person player subscriber profile rater student usr cust"
_ITEM = "item movie product book artist song track film game article video anime business recipe"
_ITEM += " content listing place venue app album show course joke beer news post restaurant hotel"


def _either(words: str, ending: str = "") -> str:
    return f"({'|'.join(words.split())}){ending}"


_ID = "(id|idx|key|no|nr|number|code|uuid)"
ROLE_NAMES = {
    "user": [
        _either(_USER, _ID) + f"|id{_either(_USER)}|uid",
        _either(_USER, "s?"),
        _either(_USER, "name") + "|email|session(id)?|authorid",
    ],
    "item": [
        _either(_ITEM, _ID) + f"|id{_either(_ITEM)}|iid|(parent)?asin|isbn|sku|stockcode",
        _either(_ITEM, "s?"),
        _either(_ITEM, "(name|title)") + "|title",
    ],
    "rating": [
        f"({_either(_USER)}|{_either(_ITEM)}|star|review|my|your|overall)?"
        "(ratings?|stars?)(value)?|overall|reviewscore",
        "grade|rate|liked?",
    ],
    "count": [
        "(play|listen|view|click|purchase|visit|watch|order|download)(s|counts?)|counts?"
        "|quantity|qty|weight|frequency|confidence|playtime|hours(played)?"
        "|clicked|purchased|bought"
    ],
    "value": ["value|score|label|preference|feedback"],
    "time": [
        "unix.*time.*|timestamp(ms|s|utc)?|ts|epoch",
        "time|date|datetime|when|(rat(ed|ing)|review(ed)?|event|purchased?|order(ed)?|invoice"
        "|transaction|watch(ed)?|view(ed)?|created|updated)(at|on|date|datetime|timestamp)"
        "|(rating|review|event|purchase|order)time|daterated",
    ],
}
"""Patterns for each role, the surest first. A `value` may be a rating or a count."""
TITLE_NAMES = [f"({_either(_ITEM)})?title", f"({_either(_ITEM)})?name"]

_KNOWN = re.compile(
    "|".join([*(p for ps in ROLE_NAMES.values() for p in ps), *TITLE_NAMES])
    + "|id|genres?|tags?|year|category|categories|brand|age|gender|occupation|country"
)


def plain(name: str) -> str:
    """`User-ID`, `user_id:token` and `User id (hashed)` are all `userid`."""
    return re.sub(r":(token|float)(_seq)?$|(?<=.)[(\[].*|[\W_]+", "", name.strip().casefold())


def is_known(name: str) -> bool:
    return _KNOWN.fullmatch(plain(name)) is not None


def candidates(header: list[str], patterns: list[str]) -> list[int]:
    """The columns that match the first pattern that any column matches."""
    names = [plain(name) for name in header]
    for pattern in patterns:
        if found := [at for at, name in enumerate(names) if re.fullmatch(pattern, name)]:
            return found
    return []
