"""Frozen dataclasses of arrays, saved as JSON and .npy files.

Class and field names are the file format: renaming one takes a migration.
"""

import pkgutil
import zlib
from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from recsys.arrays import Sparse
from recsys.errors import RecsysError


@dataclass(frozen=True, eq=False)
class Stored:
    """A field holds an array, a sparse matrix, a JSON value, another `Stored`, or a tuple of them.

    Kernels check no bounds, so `__post_init__` must `require` that the arrays fit together.
    """

    kinds: ClassVar[dict[str, type["Stored"]]] = {}

    def __init_subclass__(cls) -> None:
        Stored.kinds[cls.__name__] = cls

    def require(self, condition: object, what: str) -> None:
        if not condition:
            raise RecsysError(f"{type(self).__name__} needs {what}.")

    def hold_floats(self, *names: str) -> None:
        """Make these fields contiguous float32, as kernels want them, and refuse NaN."""
        for name in names:
            array = np.require(getattr(self, name), np.float32, ["C", "W"])
            self.require(np.isfinite(array).all(), f"finite {name}")
            object.__setattr__(self, name, array)


def write(value: Any, folder: Path, name: str) -> Any:
    """Write the arrays in `value` to `folder`, and return JSON that describes it all."""
    if isinstance(value, np.ndarray):
        np.save(folder / f"{name}.npy", value, allow_pickle=False)
        return {"array": f"{name}.npy", "crc32": _checksum(value)}
    if isinstance(value, csr_array):
        parts = {part: getattr(value, part) for part in ("data", "indices", "indptr")}
        return {"sparse": _write_all(parts, folder, name), "shape": [*map(int, value.shape)]}
    if isinstance(value, Stored):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"kind": type(value).__name__, "fields": _write_all(parts, folder, name)}
    if isinstance(value, tuple):
        return [write(part, folder, f"{name}.{number}") for number, part in enumerate(value)]
    if isinstance(value, np.generic):
        value = value.item()
    # JSON has no infinity.
    return {"float": str(value)} if isinstance(value, float) and np.isinf(value) else value


def read(description: Any, folder: Path) -> Any:
    """The reverse of `write`."""
    match description:
        case {"array": file, "crc32": checksum}:
            array = np.load(folder / Path(file).name, allow_pickle=False)
            if _checksum(array) != checksum:
                raise ValueError(f"{file} has changed since it was saved")
            return array
        case {"sparse": parts, "shape": shape}:
            return _sparse(shape=tuple(shape), **_read_all(parts, folder))
        case {"kind": kind, "fields": parts}:
            return _kind(kind)(**_read_all(parts, folder))
        case {"float": text}:
            return float(text)
        case list():
            return tuple(read(part, folder) for part in description)
    return description


def _write_all(parts: dict[str, Any], folder: Path, name: str) -> dict[str, Any]:
    return {key: write(part, folder, f"{name}.{key}") for key, part in parts.items()}


def _read_all(parts: dict[str, Any], folder: Path) -> dict[str, Any]:
    return {key: read(part, folder) for key, part in parts.items()}


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).data)


def _sparse(data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Sparse:
    matrix = csr_array((data, indices, indptr), shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def _kind(name: str) -> type[Stored]:
    if name not in Stored.kinds:
        for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
            import_module(f"{__package__}.{module.name}")
    if name not in Stored.kinds:
        raise ValueError(f"it has a part of the unknown kind {name}: import the module defining it")
    return Stored.kinds[name]
