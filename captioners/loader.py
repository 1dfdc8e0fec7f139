"""Videos as batches, read when they are needed and kept within a fixed amount of memory."""

import threading
import zlib
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from ..artifacts.errors import InputError
from ..artifacts.records import Candidates, row_indices
from .batches import LazyCandidates, VideoBatch
from .transfers import send

Item = TypeVar("Item")
USUAL_ROWS, _MOST_ROWS = 25, 100
_BATCHES_AHEAD = 2
_MOST_READERS = 4  # only the checksums run side by side: HDF5 serves one thread at a time


def chunks(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def choose_rows(lengths: Iterable[int]) -> int:
    """The number of rows that all the videos have, within reason; where they differ, the papers' 25."""
    seen: set[int] = set()
    for length in lengths:
        seen.add(length)
        if len(seen) > 1:
            return USUAL_ROWS
    return max(1, min(*seen, _MOST_ROWS))


def join_features(video_id: str, features: Sequence[NDArray[np.float32]], rows: int) -> NDArray[np.float32]:
    """Several (any length, width) features of one video as one (rows, sum of widths)."""
    if not all(len(each) for each in features):
        raise InputError(f'the features of "{video_id}" have no rows.')
    resampled = [each if len(each) == rows else each[row_indices(len(each), rows)] for each in features]
    joined = np.concatenate(resampled, 1, dtype=np.float32)
    if not np.isfinite(joined).all():
        raise InputError(f'the features of "{video_id}" hold NaN or infinity. Extract or import them again.')
    return joined


def _read_ahead(
    read: Callable[[Sequence[str]], Item], batches: Iterable[Sequence[str]], threads: int = 1
) -> Iterator[Item]:
    with ThreadPoolExecutor(threads) as reader:
        coming: deque[Future[Item]] = deque()
        for ids in batches:
            coming.append(reader.submit(read, ids))
            if len(coming) > _BATCHES_AHEAD * threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


class _Recent:
    """The values used last, up to a number of bytes. Threads may share it."""

    def __init__(self, limit_bytes: int) -> None:
        self._free_bytes, self._lock = limit_bytes, threading.Lock()
        self._kept: OrderedDict[object, tuple[Any, int]] = OrderedDict()

    def get(self, key: object, read: Callable[[], Item]) -> Item:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key][0]
        value = read()
        size = sum(
            each.nbytes for each in ([value] if isinstance(value, np.ndarray) else vars(value).values())
        )
        with self._lock:
            self._free_bytes += self._kept.pop(key, (None, 0))[1] - size
            self._kept[key] = value, size
            while self._free_bytes < 0:
                self._free_bytes += self._kept.popitem(last=False)[1][1]
        return value


class VideoLoader:
    """`read_candidates(id, maps)` gives a video's candidates, with or without their maps."""

    def __init__(
        self,
        features: Sequence[Mapping[str, NDArray[np.float32]]],
        read_candidates: Callable[[str, bool], Candidates] | None,
        *,
        rows: int,
        memory_bytes: int,
        device: torch.device | str = "cpu",
    ) -> None:
        self._features, self._read_candidates, self._rows = features, read_candidates, rows
        self._recent = _Recent(memory_bytes)
        # Maps are large and seldom read twice running, so they must not push the features out.
        self._recent_candidates = _Recent(memory_bytes // 2)
        self._uses_maps = False  # once the model has asked for any, they are read with the rest
        self.device = torch.device(device)
        self.lengths: dict[str, tuple[int, ...]] = {}  # of each feature, for the videos read so far
        self.checksums: dict[str, int] = {}  # and the CRC-32 of their joined features

    def features(self, video_id: str) -> NDArray[np.float32]:
        def read() -> NDArray[np.float32]:
            arrays = [each[video_id] for each in self._features]
            joined = join_features(video_id, arrays, self._rows)
            if video_id not in self.checksums:
                self.lengths[video_id] = tuple(map(len, arrays))
                self.checksums[video_id] = zlib.crc32(joined.data)
            return joined

        return self._recent.get(video_id, read)

    def batch(self, ids: Sequence[str]) -> VideoBatch:
        return self._sent(self._read(ids))

    def ahead(self, batches: Iterable[Sequence[str]]) -> Iterator[VideoBatch]:
        """Each `batch`, read by a thread while the ones before it are used."""
        return map(self._sent, _read_ahead(self._read, batches))

    def arrays_ahead(self, batches: Iterable[Sequence[str]]) -> Iterator[NDArray[np.float32]]:
        """Likewise, of the features alone, by as many threads as torch may use."""
        return _read_ahead(self._stacked, batches, min(torch.get_num_threads(), _MOST_READERS))

    def _stacked(self, ids: Sequence[str]) -> NDArray[np.float32]:
        return np.stack([self.features(each) for each in ids])

    def _read(self, ids: Sequence[str]) -> VideoBatch:
        features, read = torch.from_numpy(self._stacked(ids)), self._read_candidates
        return VideoBatch(features, read and [self._candidates(read, each) for each in ids])

    def _sent(self, videos: VideoBatch) -> VideoBatch:
        return VideoBatch(send(videos.features, self.device), videos.candidates)

    def _candidates(self, read: Callable[[str, bool], Candidates], video_id: str) -> LazyCandidates:
        def fetch(maps: bool) -> Candidates:
            self._uses_maps |= maps
            return self._recent_candidates.get((video_id, maps), partial(read, video_id, maps))

        if self._uses_maps:
            return LazyCandidates.of(fetch(True))
        light = fetch(False)
        return LazyCandidates(light.descriptors, light.boxes, partial(fetch, True))
