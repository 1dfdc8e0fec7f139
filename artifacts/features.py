"""Reading features from a cache, for vidcap's captioners and for anyone's own."""

import os
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .cache import Cache
from .hdf5 import read_floats, read_record
from .manifests import Manifest
from .records import FrameFeatures
from .variants import FEATURE_KINDS, Variant, choose


class Features(Mapping[str, NDArray[np.float32]]):
    """From video id to a (rows, width) array, read and checked when asked for.

    It holds no open file, so it can be handed to a DataLoader's workers, forked or spawned.
    """

    def __init__(self, manifest: Manifest, variant: Variant) -> None:
        self._cache, self._variant, self._contents = manifest.cache, variant, manifest.stored(variant)

    @property
    def name(self) -> str:
        """`NAME@TAG`."""
        return self._variant.label

    @cached_property
    def width(self) -> int:
        path = self._cache.path(self._variant, min(self._cache.contents(self._variant)))
        return read_record(path, FrameFeatures, skip=["features"]).features.shape[1]

    def times(self, video_id: str) -> NDArray[np.float64]:
        """Each row's time in seconds from the first frame; NaN for imported features."""
        return read_record(self._path(video_id), FrameFeatures, skip=["features"]).times_seconds

    def _path(self, video_id: str) -> Path:
        content = self._contents.get(video_id) or self._contents[unicodedata.normalize("NFC", str(video_id))]
        return self._cache.path(self._variant, content)

    def __getitem__(self, video_id: str) -> NDArray[np.float32]:
        return read_floats(self._path(video_id), "features")

    def __contains__(self, video_id: object) -> bool:
        return video_id in self._contents or unicodedata.normalize("NFC", str(video_id)) in self._contents

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents)

    def __len__(self) -> int:
        return len(self._contents)


def open_features(cache: str | os.PathLike[str], name: str) -> Features:
    """The features called `name`, or `NAME@TAG` where that name has several variants."""
    opened = Cache.open(cache)
    return Features(Manifest(opened), choose(opened.variants(*FEATURE_KINDS), name, "features"))
