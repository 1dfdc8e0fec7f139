"""Videos as batches, read when they are needed and kept within a fixed amount of memory."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from ..artifacts.errors import InputError
from ..artifacts.records import Candidates, row_indices
from .batches import LazyCandidates, VideoBatch

Item = TypeVar("Item")
_USUAL_ROWS, _MOST_ROWS = 25, 100


def chunks(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def choose_rows(lengths: Iterable[int]) -> int:
    """The number of rows that all the videos have, within reason; where they differ, the papers' 25."""
    seen: set[int] = set()
    for length in lengths:
        seen.add(length)
        if len(seen) > 1:
            return _USUAL_ROWS
    return max(1, min(*seen, _MOST_ROWS))


def join_features(video_id: str, features: Sequence[NDArray[np.float32]], rows: int) -> NDArray[np.float32]:
    """Several (any length, width) features of one video as one (rows, sum of widths)."""
    if not all(len(each) for each in features):
        raise InputError(f'the features of "{video_id}" have no rows.')
    joined = np.concatenate([each[row_indices(len(each), rows)] for each in features], 1, dtype=np.float32)
    if not np.isfinite(joined).all():
        raise InputError(f'the features of "{video_id}" hold NaN or infinity. Extract or import them again.')
    return joined


class _Recent:
    """The values used last, up to a number of bytes."""

    def __init__(self, limit_bytes: int) -> None:
        self._free_bytes = limit_bytes
        self._kept: OrderedDict[object, tuple[Any, int]] = OrderedDict()

    def get(self, key: object, read: Callable[[], Item]) -> Item:
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key][0]
        value = read()
        arrays = [value] if isinstance(value, np.ndarray) else vars(value).values()
        self._kept[key] = value, sum(each.nbytes for each in arrays)
        self._free_bytes -= self._kept[key][1]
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
        self._recent_candidates = _Recent(memory_bytes // 8)
        self.device = torch.device(device)

    def features(self, video_id: str) -> NDArray[np.float32]:
        return self._recent.get(
            video_id, lambda: join_features(video_id, [each[video_id] for each in self._features], self._rows)
        )

    def batch(self, ids: Sequence[str]) -> VideoBatch:
        features = torch.from_numpy(np.stack([self.features(each) for each in ids])).to(self.device)
        read = self._read_candidates
        return VideoBatch(features, read and [self._candidates(read, each) for each in ids])

    def _candidates(self, read: Callable[[str, bool], Candidates], video_id: str) -> LazyCandidates:
        def fetch(maps: bool) -> Candidates:
            return self._recent_candidates.get((video_id, maps), partial(read, video_id, maps))

        light = fetch(False)
        return LazyCandidates(light.descriptors, light.boxes, partial(fetch, True))
