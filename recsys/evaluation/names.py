"""The metrics' names. Light to import, since specs are checked against it."""

import re

RANKING = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate")
ERRORS = ("rmse", "mae")


def at(metric: str, k: int) -> str:
    return f"{metric}_at_{k}"


def cutoff(metric: str) -> int | None:
    """The k of a name such as ndcg_at_10."""
    found = re.search(r"_at_(\d+)$", metric)
    return int(found[1]) if found else None


def sign(metric: str) -> int:
    """1 if higher is better, -1 if lower is."""
    return -1 if metric in ERRORS else 1


def label(metric: str) -> str:
    """As in a table's heading: NDCG@10."""
    name, _, k = metric.partition("_at_")
    words = name.upper() if name in (*ERRORS, "ndcg", "map", "mrr") else name.replace("_", " ")
    return words[0].upper() + words[1:] + (f"@{k}" if k else "")
