"""Rows on their way into an artifact, kept on disk so that a long video needs no more memory."""

import os
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cache import Cache

_MOST_BYTES_IN_MEMORY = 8 << 20


class _Spool:
    """A (rows, width) array in a file with no name, read and written by slices of rows."""

    def __init__(self, cache: Cache, shape: tuple[int, int], dtype: str) -> None:
        self.shape, self.dtype, self._cache = shape, np.dtype(dtype), cache
        self._row_bytes = shape[1] * self.dtype.itemsize
        with cache.writing(cache.root):
            self._file = tempfile.TemporaryFile(dir=cache.root, buffering=0)  # noqa: SIM115

    def __len__(self) -> int:
        return self.shape[0]

    def __setitem__(self, rows: slice, values: NDArray[np.float32]) -> None:
        start, stop, _ = rows.indices(len(self))
        data = np.broadcast_to(values, (stop - start, self.shape[1])).astype(self.dtype).tobytes()
        with self._cache.writing(self._cache.root):
            written = 0
            while written < len(data):
                written += os.pwrite(self._file.fileno(), data[written:], start * self._row_bytes + written)

    def __getitem__(self, rows: slice) -> NDArray[np.float32]:
        start, stop, _ = rows.indices(len(self))
        data = os.pread(self._file.fileno(), (stop - start) * self._row_bytes, start * self._row_bytes)
        return np.frombuffer(data, self.dtype).reshape(stop - start, self.shape[1])

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


def allocate_rows(cache: Cache, shape: tuple[int, int], dtype: str) -> Any:
    if shape[0] * shape[1] * np.dtype(dtype).itemsize <= _MOST_BYTES_IN_MEMORY:
        return np.empty(shape, dtype)
    return _Spool(cache, shape, dtype)
