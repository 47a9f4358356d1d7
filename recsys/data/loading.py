"""From anything that holds ratings to clean `Interactions`."""

from typing import Any

import numpy as np
import pandas as pd

from recsys.arrays import Mask
from recsys.data import demo
from recsys.data.download import Download, download
from recsys.data.ids import IdIndex
from recsys.data.interactions import Interactions
from recsys.data.notes import Notes
from recsys.data.spec import DataSpec


def load(source: Any = "demo", **options: Any) -> Interactions:
    if isinstance(source, Interactions):
        return source
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    spec = DataSpec(source=source, **options)
    return read_download(download(spec), spec, Notes())[0]


def read_download(
    files: Download, spec: DataSpec, notes: Notes, repeats: bool = False
) -> tuple[Interactions, Mask | None]:
    if not files.ratings:
        notes.say(demo.NOTE)
        return demo.demo(), None
    frames = []
    for path in files.ratings + files.test:
        text = path.read_text().replace("::", ",").replace("\t", ",")
        lines = [line.split(",") for line in text.splitlines()]
        frames.append(pd.DataFrame(lines[not lines[0][2][0].isdigit() :]))
    frame = pd.concat(frames)
    return _from_frame(frame), np.arange(len(frame)) >= len(frames[0]) if files.test else None


def _from_frame(frame: pd.DataFrame) -> Interactions:
    user, item, *rest = (frame[name] for name in frame)
    users, items = IdIndex.of(user), IdIndex.of(item)
    value = rest[0].to_numpy(np.float32) if rest else np.ones(len(frame), np.float32)
    time = 1000 * rest[1].to_numpy(np.int64) if len(rest) > 1 else None
    feedback: Any = "ratings" if rest and 1 < value.max() <= 100 else "implicit"
    return Interactions(users, items, users.rows(user), items.rows(item), value, feedback, time)
