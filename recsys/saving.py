"""A saved model: `model.json`, which describes it, `ids.json`, and a .npy file for each array."""

import json
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from recsys.atomic import atomic
from recsys.data.ids import IdIndex
from recsys.data.interactions import Scale
from recsys.errors import RecsysError
from recsys.scorers.stored import Reader, Writer

if TYPE_CHECKING:
    from recsys.recommender import Recommender

FORMAT = 1


def save(model: "Recommender", folder: Path) -> None:
    if folder.exists() and not _replaceable(folder):
        raise RecsysError(
            f"{folder} holds something other than a saved model. Choose a new folder."
        )
    ids = {"users": model.users.ids.tolist(), "items": model.items.ids.tolist()}
    text = json.dumps(ids | {"titles": model.titles}).encode()
    with atomic(folder) as draft:
        draft.mkdir()
        (draft / "ids.json").write_bytes(text)
        writer = Writer(draft)
        description = {
            "format": FORMAT,
            "recipe": model.recipe._asdict(),
            "scale": model.scale,
            "predicts_ratings": model.predicts_ratings,
            "repeats": model.repeats,
            "ids_crc32": zlib.crc32(text),
            "seen": writer.write(model.seen, "seen"),
            "scorer": writer.write(model.scorer, "scorer"),
        }
        (draft / "model.json").write_text(json.dumps(description, indent=1))


def fields(folder: Path) -> dict[str, Any]:
    """What `save` wrote, as the fields of a `Recommender`."""
    description = json.loads((folder / "model.json").read_bytes())
    if description["format"] > FORMAT:
        raise ValueError(
            f"it has format {description['format']}, and this version of recsys reads up to "
            f"{FORMAT}. Upgrade recsys"
        )
    text = (folder / "ids.json").read_bytes()
    if zlib.crc32(text) != description["ids_crc32"]:
        raise ValueError("ids.json has changed since it was saved")
    ids, reader = json.loads(text), Reader(folder)
    return {
        **{side: IdIndex(np.array(ids[side], dtype=object)) for side in ("users", "items")},
        **{part: reader.read(description[part]) for part in ("seen", "scorer")},
        **{fact: description[fact] for fact in ("recipe", "predicts_ratings", "repeats")},
        "scale": description["scale"] and Scale(*description["scale"]),
        "titles": ids["titles"],
    }


def _replaceable(folder: Path) -> bool:
    """Saving replaces the whole folder, so nothing but an earlier model may be in it."""
    if not folder.is_dir():
        return False
    names = {path.name for path in folder.iterdir()}
    arrays = {path.name for part in ("seen", "scorer") for path in folder.glob(f"{part}.*.npy")}
    return not names or names - arrays == {"model.json", "ids.json"}
