"""What a captioner reads of the videos in a cache."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...artifacts.cache import Cache
from ...artifacts.captions import StoredCaptions
from ...artifacts.errors import InputError, require
from ...artifacts.features import Features
from ...artifacts.hdf5 import read_record
from ...artifacts.manifests import Manifest, Video
from ...artifacts.records import Candidates, Clusters, FrameFeatures, Tracks
from ...artifacts.stages import Source
from ...artifacts.variants import FEATURE_KINDS, Variant, choose, contrast
from ...parsing.splits import assign_splits
from ...parsing.wording import counted
from ..arguments import PathLike, as_list
from ..console import note, some
from .cached_captions import view
from .input_spec import Recipe, make_recipe, recipe_variants


@dataclass(frozen=True)
class VideoData:
    """All that is stored of one video."""

    id: str
    source: Source | None  # None for imported features
    features: list[FrameFeatures]
    candidates: Candidates | None = None
    tracks: Tracks | None = None
    clusters: Clusters | None = None
    seen: Video | None = None  # the file as it was when extracted


class StoredCandidates:
    def __init__(self, manifest: Manifest, variant: Variant) -> None:
        self._cache, self._variant, self._contents = manifest.cache, variant, manifest.stored(variant)

    @cached_property
    def channels(self) -> int:
        return self.read(next(iter(self._contents)), False).descriptors.shape[1]

    def read(self, video_id: str, maps: bool) -> Candidates:
        path = self._cache.path(self._variant, self._contents[video_id])
        return read_record(path, Candidates, skip=[] if maps else ["maps"])


class Inputs:
    """`ids` are the videos that have every one of the variants."""

    def __init__(self, manifest: Manifest, features: Sequence[Variant], tdd: Variant | None) -> None:
        self.manifest, self.variants, self.tdd = manifest, list(features), tdd
        self.features = [Features(manifest, variant) for variant in features]
        self.candidates = tdd and StoredCandidates(manifest, tdd)
        self._stored = {variant: manifest.stored(variant) for variant in (*features, tdd) if variant}
        self.ids = sorted(set.intersection(*map(set, self._stored.values())))

    @cached_property
    def recipe(self) -> Recipe:
        return make_recipe(self.manifest.cache, self.variants, self.tdd)

    def source(self, video_id: str) -> Source | None:
        video = self.manifest.videos.get(video_id)
        return video and video.source

    def splits(self) -> dict[str, str]:
        seen = view(StoredCaptions(self.manifest.cache), self.manifest.ids(), strict=False)
        captioned = [id_ for id_ in self.ids if id_ in seen.captions]
        given = {id_: seen.splits[id_] for id_ in self.ids if id_ in seen.splits}
        return given | assign_splits(captioned, seen.splits)[0]

    def video(self, video_id: str) -> VideoData:
        cache, seen = self.manifest.cache, self.manifest.videos.get(video_id)
        paths = [cache.path(variant, self._stored[variant][video_id]) for variant in self.variants]
        features = [read_record(path, FrameFeatures) for path in paths]
        if self.tdd is None or self.candidates is None:
            return VideoData(video_id, self.source(video_id), features, seen=seen)
        content = self._stored[self.tdd][video_id]
        tracks, clusters = cache.path(self.tdd.parent.parent, content), cache.path(self.tdd.parent, content)
        return VideoData(
            video_id,
            self.source(video_id),
            features,
            self.candidates.read(video_id, True),
            read_record(tracks, Tracks) if tracks.exists() else None,
            read_record(clusters, Clusters) if clusters.exists() else None,
            seen,
        )

    def report_gaps(self) -> None:
        """Name the cache's videos that are left out, and refuse if that is all of them."""
        labels = " and ".join(variant.label for variant in self._stored)
        require(bool(self.ids), f"no video in {self.manifest.cache.root} has {labels}.")
        for variant, stored in self._stored.items():
            if lacking := [id_ for id_ in self.manifest.ids() if id_ not in stored]:
                what = f"trajectories ({variant.label})" if variant.kind == "tdd" else variant.label
                note(f"Left out {counted(len(lacking), 'video')} without {what}: {some(lacking)}")


def choose_features(cache: Cache, names: str | Sequence[str] | None) -> list[Variant]:
    """Those named or, with no name, the cache's only ones."""
    present = cache.variants(*FEATURE_KINDS)
    command = shlex.join(["vidcap-extract", "VIDEOS", "--cache", str(cache.root)])
    require(
        bool(present), f"{cache.root} has no features. Add some with `{command}` or `vidcap-cache import`."
    )
    wanted = as_list(names) or sorted({variant.name for variant in present})
    if not names and len(wanted) > 1:
        raise InputError(
            f"the cache has several features: {', '.join(wanted)}. Name one or more with --features."
        )
    return list(dict.fromkeys(choose(present, name, "features") for name in wanted))


def choose_tdd(cache: Cache, name: str | None, features: Sequence[Variant]) -> Variant | None:
    """The one named, else the only one, else the only one of a backbone among the features."""
    present = cache.variants("tdd")
    if name is not None:
        return choose(present, name, "TDD descriptors")
    names = {variant.name for variant in features}
    fitting = [variant for variant in present if variant.name in names] or present
    require(
        len(fitting) < 2, f"the cache has several TDD descriptors. Name one with --tdd:\n{contrast(fitting)}"
    )
    return fitting[0] if fitting else None


def matching_inputs(cache: PathLike, recipe: Mapping[str, Any]) -> Inputs:
    """The inputs that were made as a run's were. No others will do, since they would give wrong captions."""
    opened = Cache.open(cache)
    features, tdd = recipe_variants(recipe)
    for variant in filter(None, (*features, tdd)):
        if not opened.contents(variant):
            others = [other for other in opened.variants(variant.kind) if other.name == variant.name]
            what = "TDD descriptors" if variant.kind == "tdd" else "features"
            detail = f" It has them with other settings:\n{contrast([variant, *others])}" if others else ""
            raise InputError(f"the run needs the {what} {variant.label}, which {cache} lacks.{detail}")
    inputs = Inputs(Manifest(opened), features, tdd)
    inputs.report_gaps()
    return inputs
