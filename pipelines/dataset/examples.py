"""`open_dataset`: all that a cache holds of each video, for a user's own programs."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError, require
from ...artifacts.hdf5 import read_record
from ...artifacts.manifests import Manifest, Video
from ...artifacts.records import Candidates, Clusters, FrameFeatures, Tracks, row_indices
from ...artifacts.settings import Count, checked
from ...artifacts.variants import Variant
from ...parsing.splits import SPLITS
from ..arguments import PathLike
from ..console import warn
from ..stages.table import STAGES
from .cached_captions import view
from .inputs import Inputs, choose_features, choose_tdd


@dataclass(frozen=True, eq=False)
class Example:
    """One video. Its trajectories are read from the cache each time that they are asked for."""

    id: str
    features: NDArray[np.float32]  # (rows, width)
    times: NDArray[np.float64]  # (rows,), in seconds from the first frame; NaN for imported features
    captions: list[str]  # as they were written; empty if it has none
    split: str | None  # train, val or test, as a training would take it
    path: Path | None  # where the file was last seen; None for imported features
    start_seconds: float | None  # of a span in a longer file
    end_seconds: float | None
    _trajectory_files: Mapping[type[Any], Path] | str = field(repr=False)  # or why there are none

    @property
    def tracks(self) -> Tracks:
        """`.points` (tracks, 16, 2) as x, y, and `.start_frames` (tracks,)."""
        return self._read(Tracks)

    @property
    def clusters(self) -> Clusters:
        """`.labels` (tracks,), -1 for none, and `.boxes` (clusters, 6)."""
        return self._read(Clusters)

    @property
    def tdd(self) -> Candidates:
        """`.descriptors` (clusters + 1, channels), whose row 0 is the whole video; `.boxes` and `.maps`."""
        return self._read(Candidates)

    def _read(self, kind: type[Any]) -> Any:
        if isinstance(files := self._trajectory_files, str):
            raise InputError(files)
        require(files[kind].exists(), f'"{self.id}" has no trajectories. {_ADVICE}')
        return read_record(files[kind], kind)


_ADVICE = "Add them with vidcap-extract --trajectories."


class Dataset(Mapping[str, Example]):
    """From video id to `Example`, in order of id. With no open file, it suits a DataLoader's workers."""

    def __init__(self, inputs: Inputs, split: str | None, rows: int | None, tdd: Variant | str) -> None:
        self._cache, self._videos, self._rows, self._tdd = (
            inputs.manifest.cache,
            inputs.manifest.videos,
            rows,
            tdd,
        )
        self._contents = {variant: inputs.manifest.stored(variant) for variant in inputs.spec.features}
        self._captions = view(inputs.manifest, strict=True).captions
        self._splits, notes = inputs.splits()
        warn(*notes if self._captions else ())
        self._ids = dict.fromkeys(each for each in inputs.ids if split in (None, self._splits.get(each)))
        require(bool(self._ids), f"none of the cache's videos is in the {split} split.")

    def __getitem__(self, video_id: str) -> Example:
        if (known := self._known(video_id)) is None:
            raise KeyError(video_id)
        video = self._videos.get(known)
        place = (Path(video.path), video.start_seconds, video.end_seconds) if video else (None, None, None)
        captions, split = list(self._captions.get(known, ())), self._splits.get(known)
        return Example(known, *self._features(known), captions, split, *place, self._trajectory_files(video))

    def __contains__(self, video_id: object) -> bool:
        return self._known(video_id) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def _known(self, video_id: object) -> str | None:
        spellings = (video_id, unicodedata.normalize("NFC", video_id)) if isinstance(video_id, str) else ()
        return next((each for each in spellings if each in self._ids), None)

    def _features(self, video_id: str) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        paths = (self._cache.path(variant, stored[video_id]) for variant, stored in self._contents.items())
        records = [read_record(path, FrameFeatures) for path in paths]
        lengths = [len(each.features) for each in records]
        require(
            bool(self._rows) or len(set(lengths)) == 1,
            f'the features of "{video_id}" have {" and ".join(map(str, lengths))} rows. '
            "Give rows= to join them.",
        )
        chosen = [(each, row_indices(len(each.features), self._rows or lengths[0])) for each in records]
        times = [each.times_seconds[rows] for each, rows in chosen]
        features = np.concatenate([each.features[rows] for each, rows in chosen], 1, dtype=np.float32)
        return features, next((each for each in times if not np.isnan(each[0])), times[0])

    def _trajectory_files(self, video: Video | None) -> dict[type[Any], Path] | str:
        if isinstance(self._tdd, str):
            return self._tdd
        if video is None or video.content is None:
            return f"a video whose features were imported has no trajectories. {_ADVICE}"
        return {STAGES[each.kind].record: self._cache.path(each, video.content) for each in self._tdd.lineage}


def open_dataset(
    cache: PathLike,
    features: str | Sequence[str] | None = None,
    *,
    split: str | None = None,
    rows: int | None = None,
    trajectories: bool = False,
    tdd: str | None = None,
) -> Dataset:
    """Open a cache as a mapping from video id to `Example`. Raises `InputError`.

    features: one or several, each NAME, NAME@TAG or FILE.py:Class; by default the cache's only ones.
        Several are joined side by side, as in training.
    split: train, val or test, to keep only its videos.
    rows: give each video so many evenly spaced rows, as training does; by default those that it has.
    trajectories: keep only the videos that have them, and refuse now if none has.
    tdd: the TDD descriptors, with their tracks and clusters, where the cache has several.
    """
    require(split in (None, *SPLITS), f"split must be train, val or test, not {split!r}.")
    opened, rows = Cache.open(cache), checked({"rows": Count | None}, "rows", rows)
    variants, needed = choose_features(opened, features), trajectories or tdd is not None
    try:
        descriptors = choose_tdd(opened, tdd, variants)
        if descriptors is None:
            raise InputError(f"{cache} has no trajectories. {_ADVICE}")
    except InputError as error:
        if needed:
            raise
        descriptors = str(error)  # for whoever asks an example for them
    inputs = Inputs(
        Manifest(opened), variants, descriptors if needed and isinstance(descriptors, Variant) else None
    )
    inputs.report_gaps()
    return Dataset(inputs, split, rows, descriptors)
