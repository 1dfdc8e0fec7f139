"""Files inside tar and zip archives, read in place. Their paths go on from the archive's."""

import errno
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

from .files import expands

ARCHIVE_SUFFIXES = (".tar", ".zip")
_FAULTS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError)


def archive_of(path: str | Path) -> Path | None:
    if not any(f"{suffix}/" in os.fspath(path).lower() for suffix in ARCHIVE_SUFFIXES):
        return None
    return next((each for each in Path(path).parents if each.is_file()), None)


def members(archive: Path) -> dict[str, Any]:
    """Its plain files, by name. Raises `OSError`."""
    status = archive.stat()
    return _members(archive, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=64)
def _members(archive: Path, *_stamp: int) -> dict[str, Any]:
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as opened:
                found = [(each.filename, each) for each in opened.infolist() if not each.is_dir()]
        else:
            with tarfile.open(archive, "r:") as opened:
                found = [(each.name, each) for each in opened if each.isreg() and not each.issparse()]
    except (*_FAULTS, ValueError, NotImplementedError, OverflowError, MemoryError, RecursionError) as error:
        raise OSError(errno.EINVAL, f"not a whole zip or uncompressed tar ({error})") from error
    paths = ((PurePosixPath(name.lstrip("/")), each) for name, each in found)
    return {
        str(path): each
        for path, each in paths
        if not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    }


def exists(path: str) -> bool:
    return os.path.exists(archive_of(path) or path)  # noqa: PTH110 (Path.exists may raise)


@contextmanager
def open_file(path: str | Path) -> Iterator[IO[bytes]]:
    """Any file, in an archive or not. Raises `OSError`."""
    if (archive := archive_of(path)) is None:
        with Path(path).open("rb") as file:
            yield file
        return
    if (member := members(archive).get(Path(path).relative_to(archive).as_posix())) is None:
        raise FileNotFoundError(errno.ENOENT, "its archive no longer holds it")
    try:
        if isinstance(member, tarfile.TarInfo):
            with tarfile.open(archive, "r:") as tar:
                yield tar.extractfile(member)  # pyright: ignore[reportReturnType]
        elif member.flag_bits & 1 or expands(member.file_size, member.compress_size):
            raise OSError(errno.EINVAL, "it is encrypted, or expands too far. Unpack the archive")
        else:
            with zipfile.ZipFile(archive) as opened, opened.open(member) as file:
                yield file
    except (*_FAULTS, NotImplementedError) as error:
        raise OSError(errno.EIO, f"its archive is damaged ({error})") from error
