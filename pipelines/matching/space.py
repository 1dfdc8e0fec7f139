"""A cache's features, and the text tower whose vectors can be compared with them."""

import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...artifacts.cache import Cache
from ...artifacts.errors import require
from ...artifacts.hdf5 import read_record
from ...artifacts.manifests import Manifest
from ...artifacts.records import FrameFeatures
from ...extractors.backbones.loading import load_text_tower
from ...extractors.backbones.table import TEXT_TOWERS
from ...extractors.devices import worker_devices
from ...parsing.wording import counted, listed
from ..arguments import PathLike
from ..console import note, warn
from ..dataset.inputs import choose_features
from ..runs.weights import WeightFinder

if TYPE_CHECKING:
    from ...extractors.backbones.runtime.text import TextTower

Vectors = NDArray[np.float32]


def unit(vectors: Vectors) -> Vectors:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


class TextSpace:
    """`features` is NAME or NAME@TAG. By default they are the cache's best that have a text tower."""

    def __init__(self, cache: PathLike, features: str | None, weights: Mapping[str, PathLike] | None) -> None:
        self.cache = Cache.open(cache)
        stored = {each.name for each in self.cache.variants("features") if not each.code}
        able = [name for name in TEXT_TOWERS if name in stored]
        command = shlex.join(["vidcap-extract", "--cache", str(self.cache.root), "--features", "siglip"])
        require(
            bool(able),
            f"text can be matched only with SigLIP's or CLIP's features. Add them with `{command}`.",
        )
        (self.variant,) = choose_features(self.cache, features or able[0])
        require(
            self.variant.kind == "features" and self.variant.name in able,
            f"{features} has no text tower. Name {' or '.join(able)} with --features.",
        )
        if features is None and able[1:]:
            note(f"Using {self.variant.label}. --features chooses another.")
        finder = WeightFinder(weights or {}, cache)
        finder.check_names([self.variant])
        self._weights, self.manifest = finder.find(self.variant), Manifest(self.cache)
        self.contents = self.manifest.stored(self.variant)  # by id
        if lacking := [each for each in self.manifest.ids() if each not in self.contents]:
            warn(f"Left out {counted(len(lacking), 'video')} without {self.variant.label}: {listed(lacking)}")

    def frames(self, content: str) -> tuple[Vectors, NDArray[np.float64]]:
        """A video's rows, each of length 1, and their times."""
        record = read_record(self.cache.path(self.variant, content), FrameFeatures)
        return unit(record.features.astype(np.float32)), record.times_seconds

    @cached_property
    def tower(self) -> "TextTower":
        precision = "fp32" if self.variant.settings["network"]["precision"] == "fp32" else "auto"
        return load_text_tower(self.variant.name, self._weights, precision, worker_devices("auto", 1)[0])

    def warn_of_lengths(self, texts: Sequence[str]) -> None:
        if long := [text for text in texts if self.tower.is_too_long(text)]:
            warn(
                f"warning: {self.variant.name} reads only the first {self.tower.length} tokens of "
                f'{counted(len(long), "text")}, such as "{long[0][:40]}…"'
            )
