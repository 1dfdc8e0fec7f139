"""Files that are whole or absent, whenever their writer is killed."""

import hashlib
import os
import re
import secrets
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

TEMPORARY_SUFFIX = ".tmp"
_ABANDONED_AFTER_SECONDS = 3600
_TEMPORARY_NAME = re.compile(r"\.([0-9a-f]{8})-(\d+)-[0-9a-f]+\.tmp")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def expands(unpacked_bytes: int, file_bytes: int) -> bool:
    """Whether a file unpacks to over 64 MB and 200 times its size, as only a hostile or empty one does."""
    return unpacked_bytes > max(64 << 20, 200 * file_bytes)


def tensors_sha256(tensors: Mapping[str, Any]) -> str:
    """Of torch tensors' bytes, in the order of their names."""
    import torch

    total = hashlib.sha256()
    for name in sorted(tensors):
        total.update(tensors[name].detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return total.hexdigest()


def _host() -> str:
    return digest(socket.gethostname().encode())[:8]


def temporary_path(folder: Path) -> Path:
    """A name that no other writer has, and that says who the writer is."""
    return folder / f".{_host()}-{os.getpid()}-{secrets.token_hex(6)}{TEMPORARY_SUFFIX}"


def is_abandoned(temporary: Path) -> bool:
    """Whether the writer of a temporary file is gone. For another machine's, only its age can tell."""
    import psutil

    if not (writer := _TEMPORARY_NAME.fullmatch(temporary.name)):
        return True
    if writer[1] == _host():
        return not psutil.pid_exists(int(writer[2]))
    try:
        return time.time() - temporary.stat().st_mtime > _ABANDONED_AFTER_SECONDS
    except FileNotFoundError:
        return False


def clear_abandoned(folder: Path) -> None:
    """Delete the temporary files that killed writers have left there."""
    for path in folder.glob(f".*{TEMPORARY_SUFFIX}"):
        if _TEMPORARY_NAME.fullmatch(path.name) and is_abandoned(path):
            path.unlink(missing_ok=True)


@contextmanager
def atomic_path(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Yield a temporary path, whose file is synced and renamed to `path` if the block succeeds.

    Without `replace`, a file that another writer has put at `path` stays.
    """
    temporary = temporary_path(path.parent)
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if replace:
            temporary.replace(path)
        else:
            _rename_if_absent(temporary, path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _rename_if_absent(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except OSError:  # the file is there, or the file system has no hard links
        if not path.exists():
            temporary.replace(path)


@contextmanager
def atomic_file(path: Path, *, replace: bool = True) -> Iterator[BinaryIO]:
    with atomic_path(path, replace=replace) as temporary, temporary.open("xb+") as file:
        yield file


def write_atomically(path: Path, data: bytes, *, replace: bool = True) -> None:
    with atomic_file(path, replace=replace) as file:
        file.write(data)


def path_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
