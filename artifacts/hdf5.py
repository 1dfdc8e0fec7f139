"""One record in one HDF5 file, with its provenance and a checksum.

The checksum covers every byte of the HDF5 data and stands in the user block, which HDF5 readers
skip. So damage is found before the HDF5 library, which can crash on it, sees the file.
"""

import dataclasses
import hashlib
import io
import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from .errors import CacheError
from .files import atomic_file

if TYPE_CHECKING:
    import h5py

Record = TypeVar("Record")

_USER_BLOCK_BYTES = 512
_ROWS_AT_ONCE = 1024
# Float32 features hardly shrink, and training reads them in every epoch.
_UNCOMPRESSED = {"features"}


class _Forgiving(io.RawIOBase):
    """Holds back a write error until HDF5 has closed the file, which it cannot do on a full disk."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.error: OSError | None = None

    def _attempt(self, method: str, *arguments: Any) -> Any:
        if self.error is None:
            try:
                return getattr(self.file, method)(*arguments)
            except OSError as error:
                self.error = error
        return 0

    def write(self, data: Any) -> int:
        self._attempt("write", data)
        return len(data)

    def readinto(self, buffer: Any) -> int:
        return self._attempt("readinto", buffer)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._attempt("seek", offset, whence)

    def tell(self) -> int:
        return self._attempt("tell")

    def truncate(self, size: int | None = None) -> int:
        return self._attempt("truncate", size)


@contextmanager
def new_hdf5(file: BinaryIO, **options: Any) -> Iterator["h5py.File"]:
    """Write HDF5 to an open file, raising a plain `OSError` if the disk fills."""
    import h5py

    target = _Forgiving(file)
    try:
        with h5py.File(target, "w", libver=("v108", "v110"), **options) as hdf5:
            yield hdf5
    finally:
        if target.error:
            raise target.error


def _user_block(file: BinaryIO) -> bytes:
    file.seek(_USER_BLOCK_BYTES)
    checksum = hashlib.file_digest(file, "sha256").hexdigest()  # pyright: ignore[reportArgumentType]
    return f"vidcap artifact, sha256 {checksum}\n".encode().ljust(_USER_BLOCK_BYTES, b"\0")


def write_record(path: Path, record: Any, provenance: Mapping[str, Any]) -> None:
    """Store a record unless another writer has. Its arrays need only a shape, a dtype and slices."""
    with atomic_file(path, replace=False) as file:
        with new_hdf5(file, userblock_size=_USER_BLOCK_BYTES) as hdf5:
            hdf5.attrs["provenance"] = json.dumps(provenance)
            for field in dataclasses.fields(record):
                value = getattr(record, field.name)
                if getattr(value, "shape", ()):
                    _write_array(hdf5, field.name, value)
                elif value is not None:
                    hdf5.attrs[field.name] = value
        block = _user_block(file)
        file.seek(0)
        file.write(block)


def _write_array(hdf5: "h5py.File", name: str, array: Any) -> None:
    rows, *row_shape = array.shape
    options: dict[str, Any] = {}
    if name not in _UNCOMPRESSED and all(array.shape):
        options = {"compression": "gzip", "chunks": (min(rows, _ROWS_AT_ONCE), *row_shape)}
        # Shuffling bytes helps smooth values, and breaks up the runs of zeros in a network's output.
        options["shuffle"] = name not in ("maps", "descriptors")
    dataset = hdf5.create_dataset(name, array.shape, array.dtype, **options)
    for start in range(0, rows, _ROWS_AT_ONCE):
        dataset[start : start + _ROWS_AT_ONCE] = array[start : start + _ROWS_AT_ONCE]


def is_intact(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(_USER_BLOCK_BYTES) == _user_block(file)


def _check(path: Path, trusted: bool = False) -> None:
    try:
        intact = (trusted and path.stat()) or is_intact(path)
    except OSError as error:
        raise CacheError(f"cannot read {path}: {error.strerror}") from error
    if not intact:
        raise CacheError(f"{path} is damaged. Run `vidcap-cache verify` on the cache, then extract again.")


@contextmanager
def _checked(path: Path, trusted: bool = False) -> Iterator["h5py.File"]:
    import h5py

    _check(path, trusted)
    with h5py.File(path, "r", locking=False) as hdf5:
        yield hdf5


def read_floats(path: Path, name: str) -> NDArray[np.float32]:
    """One array of a record. h5py's low-level calls open a small file in a third of the time."""
    from h5py import h5d, h5f, h5p, h5s  # pyright: ignore[reportAttributeAccessIssue]

    _check(path)
    (access := h5p.create(h5p.FILE_ACCESS)).set_file_locking(False, False)
    file = h5f.open(os.fsencode(path), h5f.ACC_RDONLY, access)
    try:
        dataset = h5d.open(file, name.encode())
        dataset.read(h5s.ALL, h5s.ALL, array := np.empty(dataset.shape, dataset.dtype))
        dataset.close()
    finally:
        file.close()
    return array.astype(np.float32, copy=False)


def read_record(
    path: Path, kind: type[Record], skip: Collection[str] = (), *, trusted: bool = False
) -> Record:
    """Read a record. The arrays named in `skip` come back with no rows.

    The checksum takes the whole file to be read. `trusted` spares that, for a file that has just passed it.
    """
    values = {}
    with _checked(path, trusted) as hdf5:
        for field in dataclasses.fields(kind):  # pyright: ignore[reportArgumentType]
            dataset: Any = hdf5.get(field.name)
            if dataset is None and field.default is None:
                continue
            if dataset is None:
                values[field.name] = np.asarray(hdf5.attrs[field.name]).item()
            elif field.name in skip:
                values[field.name] = np.empty((0, *dataset.shape[1:]), dataset.dtype)
            else:
                values[field.name] = dataset[()]
    return kind(**values)


def read_provenance(path: Path) -> dict[str, Any]:
    with _checked(path) as hdf5:
        return json.loads(str(hdf5.attrs["provenance"]))
