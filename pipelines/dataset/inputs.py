"""What a captioner reads of the videos in a cache."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError, require
from ...artifacts.features import Features
from ...artifacts.hdf5 import read_record
from ...artifacts.manifests import Manifest, Video
from ...artifacts.own_code import Choice, parse_choice
from ...artifacts.records import Candidates, Clusters, FrameFeatures, Tracks
from ...artifacts.stages import Source
from ...artifacts.variants import FEATURE_KINDS, Variant, choose, contrast, newest
from ...extractors.backbones.table import LANGUAGE_MODELS
from ...parsing.splits import assign_splits
from ...parsing.wording import counted, listed
from ..arguments import PathLike, choices
from ..console import warn
from ..stages.calibrations import read_calibration
from ..stages.table import STAGES, title
from .cached_captions import view
from .input_spec import InputSpec


@dataclass(frozen=True)
class VideoData:
    """All the records of one video."""

    id: str
    source: Source | None  # None for imported features
    features: list[FrameFeatures]
    candidates: Candidates | None = None
    tracks: Tracks | None = None
    clusters: Clusters | None = None
    seen: Video | None = None  # the file as it was when extracted

    @classmethod
    def of(
        cls,
        video_id: str,
        source: Source | None,
        spec: InputSpec,
        records: Mapping[Variant, Any],
        seen: Video | None,
    ) -> Self:
        by_type = {type(record): record for record in records.values()}
        trajectories = (by_type.get(kind) for kind in (Candidates, Tracks, Clusters))
        return cls(video_id, source, [records[each] for each in spec.features], *trajectories, seen=seen)


class Inputs:
    """A cache's features, with or without trajectories. `ids` are the videos that have them all."""

    def __init__(self, manifest: Manifest, features: Sequence[Variant], tdd: Variant | None = None) -> None:
        self.manifest, self.features = manifest, [Features(manifest, variant) for variant in features]
        self.spec = InputSpec(list(features), tdd)
        self._stored = {variant: manifest.stored(variant) for variant in self.spec.variants}
        self.ids = sorted(set.intersection(*map(set, self._stored.values())))
        self._checked: set[str] = set()  # the videos whose candidates have passed their checksum

    @property
    def width(self) -> int:
        return sum(each.width for each in self.features)

    @property
    def candidate_width(self) -> int:
        return self.candidates(self.ids[0], False).descriptors.shape[1] if self.spec.tdd else 0

    def loader(self, rows: int, megabytes: int, device: Any) -> Any:
        from ...captioners.loader import VideoLoader  # which imports torch

        candidates = self.candidates if self.spec.tdd else None
        return VideoLoader(
            self.features, candidates, rows=rows, memory_bytes=megabytes * 2**20, device=device
        )

    def portable_spec(self) -> InputSpec:
        """With the calibrations, so that it serves without the cache."""
        hashes = {each.settings.get("network", {}).get("calibration") for each in self.spec.variants} - {None}
        return replace(
            self.spec, calibrations=[read_calibration(self.manifest.cache, each) for each in sorted(hashes)]
        )

    def splits(self) -> tuple[dict[str, str], list[str]]:
        """Each video's split as a training would take it, and notes on those that were drawn."""
        seen = view(self.manifest, strict=False)
        assigned, notes = assign_splits([id_ for id_ in self.ids if id_ in seen.captions], seen.splits)
        return {id_: seen.splits[id_] for id_ in self.ids if id_ in seen.splits} | assigned, notes

    def paths(self, video_id: str) -> list[Path]:
        """Of the video's artifacts that a model reads."""
        return [self.manifest.cache.path(each, stored[video_id]) for each, stored in self._stored.items()]

    def candidates(self, video_id: str, maps: bool) -> Candidates:
        variant = self.spec.tdd
        assert variant is not None
        path = self.manifest.cache.path(variant, self._stored[variant][video_id])
        trusted = not maps and video_id in self._checked
        record = read_record(path, Candidates, skip=[] if maps else ["maps"], trusted=trusted)
        self._checked.add(video_id)
        return record

    def video(self, video_id: str) -> VideoData:
        records, seen = {}, self.manifest.videos.get(video_id)
        for variant, stored in self._stored.items():
            for each in variant.lineage:  # of which the earlier ones may have been removed
                if (path := self.manifest.cache.path(each, stored[video_id])).exists() or each == variant:
                    records[each] = read_record(path, STAGES.get(each.kind, STAGES["features"]).record)
        return VideoData.of(video_id, seen and seen.source, self.spec, records, seen)

    def report_gaps(self) -> None:
        """Name the cache's videos that are left out, and refuse if that is all of them."""
        labels = " and ".join(variant.label for variant in self._stored)
        require(bool(self.ids), f"no video in {self.manifest.cache.root} has {labels}.")
        for variant, stored in self._stored.items():
            if lacking := [id_ for id_ in self.manifest.ids() if id_ not in stored]:
                what = f"trajectories ({variant.label})" if variant == self.spec.tdd else variant.label
                warn(f"Left out {counted(len(lacking), 'video')} without {what}: {listed(lacking)}")


def choose_features(cache: Cache, names: Choice | Sequence[Choice] | None) -> list[Variant]:
    """Those named or, with no name, the cache's only ones."""
    present = cache.variants(*FEATURE_KINDS)
    command = shlex.join(["vidcap-extract", "VIDEOS", "--cache", str(cache.root)])
    require(
        bool(present), f"{cache.root} has no features. Add some with `{command}` or `vidcap-cache import`."
    )
    wanted = choices(names) or sorted({variant.name for variant in present})
    if not names and len(wanted) > 1:
        raise InputError(
            f"the cache has several features: {', '.join(map(str, wanted))}. "
            "Name one or more with --features."
        )
    return list(dict.fromkeys(choose(present, name, "features") for name in wanted))


def language_features(cache: Cache, names: Choice | Sequence[Choice] | None) -> Variant:
    """The features for a pretrained language model: those named, or the cache's only ones of that kind."""
    present = sorted({each.name for each in cache.variants("features") if each.name in LANGUAGE_MODELS})
    command = shlex.join(["vidcap-extract", "--cache", str(cache.root), "--features", LANGUAGE_MODELS[0]])
    require(bool(present), f"the pretrained model reads its own features. Add them with `{command}`.")
    first, *others = choose_features(cache, names or present)
    require(
        not others and first.kind == "features" and first.name in present,
        f"the pretrained model reads only its own features. Name {' or '.join(present)} with --features.",
    )
    return first


def choose_tdd(cache: Cache, name: Choice | None, features: Sequence[Variant]) -> Variant | None:
    """The one named, else the only one, else the only one of a backbone among the features."""
    present = cache.variants("tdd")
    if name is not None:
        return choose(present, parse_choice(name), "TDD descriptors")
    names = {variant.name for variant in features}
    fitting = newest([variant for variant in present if variant.name in names] or present)
    require(
        len(fitting) < 2, f"the cache has several TDD descriptors. Name one with --tdd:\n{contrast(fitting)}"
    )
    return fitting[0] if fitting else None


def matching_inputs(cache: PathLike, spec: InputSpec) -> Inputs:
    """The inputs that were made as a run's were. No others will do, since they would give wrong captions."""
    opened = Cache.open(cache)
    for variant in spec.variants:
        if not opened.contents(variant):
            others = [other for other in opened.variants(variant.kind) if other.name == variant.name]
            what = title(variant.kind).removeprefix("imported ")
            detail = f" It has them with other settings:\n{contrast([variant, *others])}" if others else ""
            raise InputError(f"the run needs the {what} {variant.label}, which {cache} lacks.{detail}")
    inputs = Inputs(Manifest(opened), spec.features, spec.tdd)
    inputs.report_gaps()
    return inputs
