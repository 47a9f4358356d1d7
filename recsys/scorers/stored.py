"""Frozen dataclasses of arrays, saved as JSON and .npy files.

Class and field names are the file format: renaming one takes a migration.
"""

import pkgutil
import zlib
from collections.abc import Iterable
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


class Writer:
    """Writes arrays to `folder`; once each, though several parts of a model may share one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.written = folder, dict[str, Any]()

    def write(self, value: Any, name: str) -> Any:
        """Returns JSON that describes all of `value`."""
        if isinstance(value, np.ndarray):
            if (memory := repr(value.__array_interface__)) not in self.written:
                np.save(self.folder / f"{name}.npy", value, allow_pickle=False)
                self.written[memory] = {"array": f"{name}.npy", "crc32": _checksum(value)}
            return self.written[memory]
        if isinstance(value, csr_array):
            parts = self._attributes(value, ("data", "indices", "indptr"), name)
            return {"sparse": parts, "shape": [*map(int, value.shape)]}
        if isinstance(value, Stored):
            parts = self._attributes(value, (field.name for field in fields(value)), name)
            return {"kind": type(value).__name__, "fields": parts}
        if isinstance(value, tuple):
            return [self.write(part, f"{name}.{number}") for number, part in enumerate(value)]
        if isinstance(value, np.generic):
            value = value.item()
        # JSON has no infinity.
        return {"float": str(value)} if isinstance(value, float) and np.isinf(value) else value

    def _attributes(self, value: Any, keys: Iterable[str], name: str) -> dict[str, Any]:
        return {key: self.write(getattr(value, key), f"{name}.{key}") for key in keys}


class Reader:
    """The reverse of `Writer`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.arrays = folder, dict[str, np.ndarray]()

    def read(self, description: Any) -> Any:
        match description:
            case {"array": file, "crc32": checksum}:
                if file not in self.arrays:
                    self.arrays[file] = np.load(self.folder / Path(file).name, allow_pickle=False)
                    if _checksum(self.arrays[file]) != checksum:
                        raise ValueError(f"{file} has changed since it was saved")
                return self.arrays[file]
            case {"sparse": parts, "shape": shape}:
                return _sparse(shape=tuple(shape), **self._each(parts))
            case {"kind": kind, "fields": parts}:
                return _kind(kind)(**self._each(parts))
            case {"float": text}:
                return float(text)
            case list():
                return tuple(map(self.read, description))
        return description

    def _each(self, parts: dict[str, Any]) -> dict[str, Any]:
        return {key: self.read(part) for key, part in parts.items()}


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
