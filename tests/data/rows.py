"""Data as plain Python rows, for comparing with what a test wrote."""

import pandas as pd

from recsys.data.download import download
from recsys.data.preparing import Prepared, prepare
from recsys.data.spec import DataSpec, SplitSpec


def rows(data):
    """Sorted (user, item, value), with the time in seconds where there is one."""
    columns = [data.users.ids[data.user], data.items.ids[data.item], data.value.tolist()]
    times = [] if data.time is None else [(data.time / 1000).tolist()]
    return sorted(zip(*columns, *times, strict=True))


def pairs(data):
    return {row[:2] for row in rows(data)}


def seconds(text):
    return pd.Timestamp(text, tz="UTC").timestamp()


def prepared(source, split=None, seed=0, **options):
    spec = DataSpec(source=source, **options)
    return Prepared.open(prepare(download(spec), spec, split or SplitSpec(), seed))
