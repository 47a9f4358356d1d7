"""Archives and compressed files, unpacked into a scratch folder for as long as they are read."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import Any

from recsys.data import limits
from recsys.data.layouts import Layout, among, on_disk
from recsys.errors import RecsysError

_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
# zipfile raises RuntimeError for a password, and its subclass for an unknown method.
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, lzma.LZMAError, zlib.error),
    *(EOFError, RuntimeError),
)
_SMALL = 64 << 20


def unpacked(path: Path, scratch: Callable[[], Path]) -> Layout[Path]:
    """The layout of a file, folder or archive. `scratch` gives a folder to unpack into."""
    layout = on_disk(path)
    if path.is_dir():
        return layout
    plain = decompressed(path, scratch)
    with _naming_damage(path), ExitStack() as stack:
        members = _members(plain, stack)
        if members is None:
            return Layout([plain], layout.beside)
        inside = among(members, path.name)
        copy = _Copier(path, scratch)
        copies = {name: copy(members[name], name.name) for name in inside.files}
    beside = {kind: [copies[name] for name in names] for kind, names in inside.beside.items()}
    return Layout([copies[name] for name in inside.ratings], beside)


def decompressed(path: Path, scratch: Callable[[], Path]) -> Path:
    """`path` itself, unless it is gzip, bzip2 or xz, whatever its name says."""
    start = first_bytes(path)
    for magic, opener in _COMPRESSED.items():
        if start.startswith(magic):
            name = re.sub(r"(?<=.)\.(gz|bz2|xz)$", "", path.name, flags=re.IGNORECASE)
            with _naming_damage(path):
                return _Copier(path, scratch)(partial(opener, path), name)
    return path


def is_workbook(path: Path) -> bool:
    if not first_bytes(path).startswith(b"PK\3\4"):
        return False
    with _naming_damage(path), zipfile.ZipFile(path) as archive:
        if not {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
            return False
        _check_size(sum(member.file_size for member in archive.infolist()), path)
        return True


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def _members(path: Path, stack: ExitStack) -> dict[PurePosixPath, Callable[[], Any]] | None:
    """A way to open each plain file of an archive. None if `path` is no archive."""
    start = first_bytes(path)
    members: dict[PurePosixPath, Callable[[], Any]] = {}
    if start.startswith((b"PK\3\4", b"PK\5\6")) and not is_workbook(path):
        archive = stack.enter_context(zipfile.ZipFile(path))
        limits.MEMBERS.check(len(archive.infolist()), path.name)
        for entry in archive.infolist():
            if not entry.is_dir():
                members[PurePosixPath(entry.filename)] = partial(archive.open, entry)
    elif start[257:263] in (b"ustar\0", b"ustar "):
        tar = stack.enter_context(tarfile.TarFile(path))
        for number, member in enumerate(tar, start=1):
            limits.MEMBERS.check(number, path.name)
            if member.isfile():
                members[PurePosixPath(member.name)] = partial(tar.extractfile, member)
    else:
        return None
    return members


class _Copier:
    """Copies streams out of one packed file, and counts their real size, not the declared one."""

    def __init__(self, packed: Path, scratch: Callable[[], Path]) -> None:
        self.packed, self.scratch, self.size = packed, scratch, 0

    def __call__(self, opener: Callable[[], Any], name: str) -> Path:
        # A member's own path is never used, so it cannot lead outside the folder.
        safe = re.sub(r"[^\w. ()-]", "_", name).lstrip(".")[-60:] or "data"
        target = Path(mkdtemp(dir=self.scratch()), safe)
        with opener() as source, target.open("wb") as copy:
            while block := source.read(1 << 20):
                self.size += len(block)
                _check_size(self.size, self.packed)
                copy.write(block)
        return target


def _check_size(size: int, packed: Path) -> None:
    where = f"Unpacked, {packed.name}"
    limits.UNPACKED.check(size, where)
    if size > _SMALL:
        limits.PACKING.check(size / packed.stat().st_size, where)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise RecsysError(
            f"Cannot unpack {path.name}: {error}. Get a whole copy, without a password."
        ) from None
