"""Cleaned and split data, cached on its content and the spec."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from recsys.arrays import Mask
from recsys.atomic import atomic
from recsys.data import storage
from recsys.data.download import Download
from recsys.data.interactions import Feedback, Interactions
from recsys.data.loading import read
from recsys.data.notes import Notes
from recsys.data.spec import DataSpec, SplitSpec
from recsys.data.splitting import hold_out, in_words, resolve, unseen
from recsys.errors import RecsysError
from recsys.home import cache

_TRIES = 3


class Part(IntEnum):
    """Where an entry belongs. A repeat is held out but not scored."""

    FIT = 0
    VALIDATION = 1
    VALIDATION_REPEAT = 2
    TEST = 3
    TEST_REPEAT = 4


@dataclass(frozen=True)
class Fold:
    """Choices are made by training on `fit` and scoring on `validation`, the halves of `train`."""

    prepared: "Prepared"
    number: int
    fingerprint: str

    @cached_property
    def train(self) -> Interactions:
        return self.prepared.data.select(self._parts < Part.TEST.value)

    @cached_property
    def test(self) -> Interactions:
        return self._only(Part.TEST)

    @cached_property
    def fit(self) -> Interactions:
        return self._only(Part.FIT)

    @cached_property
    def validation(self) -> Interactions:
        return self._only(Part.VALIDATION)

    @property
    def _parts(self) -> NDArray[np.uint8]:
        return storage.mapped(self.prepared.path / f"fold-{self.number}.npy")

    def _only(self, part: Part) -> Interactions:
        return self.prepared.data.select(self._parts == part.value)


@dataclass(frozen=True, eq=False)
class Prepared:
    """The result of `prepare`. Opening it reads one small file; arrays are mapped when used."""

    path: Path
    feedback: Feedback
    data_fingerprint: str
    fold_fingerprints: list[str]
    split: SplitSpec
    """With `auto` resolved. Beside a given test file, it is how validation is carved."""
    split_name: str
    notes: list[str]
    counts: dict[str, float]

    @classmethod
    def open(cls, path: Path | str) -> Self:
        facts = json.loads(Path(path, "prepared.json").read_bytes())
        return cls(Path(path), **facts | {"split": SplitSpec(**facts["split"])})

    @cached_property
    def data(self) -> Interactions:
        """All the cleaned data, that of a given test file included."""
        return storage.read(self.path / "data", self.feedback)

    @property
    def folds(self) -> list[Fold]:
        """One, unless the split is `kfold`. A fold holds the parts it has built until dropped."""
        return [Fold(self, number, mark) for number, mark in enumerate(self.fold_fingerprints)]

    @property
    def fingerprint(self) -> str:
        """Equal for two runs only if they train, validate and test on the same entries."""
        return _digest(*self.fold_fingerprints)


def prepare(download: Download, spec: DataSpec, split: SplitSpec, seed: int) -> Path:
    """Read, clean and split the data, unless that is done already. See `Prepared.open`."""
    for _ in range(_TRIES):
        with suppress(_Changed):
            download = download if download.is_current() else Download.of(download.paths)
            return _cached(download, spec, split, seed)
    raise RecsysError(
        f"{spec.name} keeps changing while it is read. Wait until it is written, or use a copy."
    )


class _Changed(Exception):
    """What was read may not be what was digested, so it must not be cached under that digest."""


def _cached(download: Download, spec: DataSpec, split: SplitSpec, seed: int) -> Path:
    options = spec.with_known_columns().model_dump_json(exclude=set(spec.locations))
    # The code is part of the key, so an upgrade never meets what an older reader made.
    code = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    key = _digest(download.digest, options, split.model_dump_json(), str(seed), *code)
    target = cache() / "prepared" / key
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            with atomic(target) as draft:
                _build(draft, download, spec, split, seed)
    return target


def _read_unchanged(
    download: Download, spec: DataSpec, notes: Notes
) -> tuple[Interactions, Mask | None]:
    try:
        return read(download.paths, spec, notes)
    finally:
        # After an error too: a line that is half written is no fault of the data.
        if not download.is_current():
            raise _Changed


def _build(folder: Path, download: Download, spec: DataSpec, split: SplitSpec, seed: int) -> None:
    if spec.test and split.kind == "kfold":
        raise RecsysError("A test file and --split kfold both say what to test on. Choose one.")
    notes = Notes()
    data, given = _read_unchanged(download, spec, notes)
    (folder / "data").mkdir(parents=True)
    storage.write(data, folder / "data")
    # From here on the arrays are pages of a file, which the system can drop when memory is short.
    data = storage.read(folder / "data", data.feedback)

    split = resolve(split, data, given)
    marks = []
    for number, held in enumerate(hold_out(data, split, seed) if given is None else [given]):
        parts = _parts(data, held, split, seed)
        np.save(folder / f"fold-{number}.npy", parts)
        marks.append(_digest(data.fingerprint, str(split.repeats), parts.data))
        if number == 0:
            _count(parts, notes)
    facts = {
        "feedback": data.feedback,
        "data_fingerprint": data.fingerprint,
        "fold_fingerprints": marks,
        "split": split.model_dump(),
        "split_name": in_words(split) if given is None else "the given test file",
        "notes": notes.sentences,
        "counts": notes.counts,
    }
    (folder / "prepared.json").write_text(json.dumps(facts))


def _parts(data: Interactions, held: Mask, split: SplitSpec, seed: int) -> NDArray[np.uint8]:
    parts = np.full(len(data), Part.TEST_REPEAT, np.uint8)
    parts[held if split.repeats else unseen(data, held)] = Part.TEST
    train = data.select(~held)
    carved = next(hold_out(train, split, seed, "validation"))
    inner = carved * np.uint8(Part.VALIDATION_REPEAT)
    inner[carved if split.repeats else unseen(train, carved)] = Part.VALIDATION
    parts[~held] = inner
    return parts


def _count(parts: NDArray[np.uint8], notes: Notes) -> None:
    size = {part: int(np.count_nonzero(parts == part.value)) for part in Part}
    notes.count("train_rows", sum(size[part] for part in Part if part < Part.TEST))
    notes.count("validation_rows", size[Part.VALIDATION])
    notes.count("test_rows", size[Part.TEST])
    repeats, held = size[Part.TEST_REPEAT], size[Part.TEST] + size[Part.TEST_REPEAT]
    notes.count(
        "test_repeats",
        repeats,
        f"{repeats:,} of the {held:,} held-out events ({repeats / held:.1%}) repeat a training "
        "pair and are not scored. --repeats scores them.",
    )


def _digest(*pieces: str | bytes | memoryview) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece.encode() if isinstance(piece, str) else piece)
        digest.update(b"\0")
    return digest.hexdigest()[:16]
