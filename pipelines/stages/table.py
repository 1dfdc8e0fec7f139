"""The stages that make a video's records. A new one is a line here: nothing that plans or works names one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from ...artifacts.records import Candidates, Clusters, FrameFeatures, Tracks
from ...artifacts.variants import Variant
from ...extractors.audio.mfcc import Mfcc
from ...extractors.backbones.settings import NetworkSettings
from ...extractors.features import FeatureStage
from ...extractors.video.settings import DecodeSettings, Sampling
from ...parsing.dependencies import ParseSettings
from ...trajectories import cluster, track
from ...trajectories.settings import ClusterSettings, TddSettings, TrackSettings

SECTIONS: dict[str, type[Any]] = {
    "decode": DecodeSettings,
    "sampling": Sampling,
    "network": NetworkSettings,
    "tracking": TrackSettings,
    "clustering": ClusterSettings,
    "tdd": TddSettings,
    "parsing": ParseSettings,
}


@dataclass(frozen=True)
class Given:
    """What a stage starts from, for one video."""

    settings: Mapping[str, Any]  # by section
    records: Mapping[str, Any]  # by stage, of those that it derives from
    backbone: Any  # loaded, if it needs one
    allocate_rows: Callable[..., Any]  # as `np.empty`
    variant: Variant  # that it makes


@dataclass(frozen=True)
class Stage:
    """`start` returns an object whose `finish()` gives the record. If it `decodes`, a `VideoStage`."""

    title: str  # as messages call its records
    record: type[Any]
    sections: tuple[str, ...]  # the settings that shape the record, and so its key
    start: Callable[[Given], Any]
    parent: str | None = None  # the stage whose record it needs
    backbone: Literal["rows", "maps"] | None = None  # what it needs of one
    decodes: bool = True
    warm_up: Callable[..., None] = lambda **sections: None  # runs before a video's time limit does


# OpenCV and Numba are slow to import, so each stage imports its own only when it starts.


def _features(given: Given) -> Any:
    if isinstance(given.backbone, Mfcc):
        from ...extractors.audio.stage import SoundStage

        return SoundStage(given.backbone, given.settings["sampling"])
    return FeatureStage(given.backbone, given.settings["sampling"], given.allocate_rows)


def _tracks(given: Given) -> Any:
    from ...trajectories.tracker import TrackStage

    return TrackStage(given.settings["tracking"], given.variant.settings["tracking"]["version"])


def _clusters(given: Given) -> Any:
    from ...trajectories.clustering import find_clusters

    clusters = find_clusters(given.records["tracks"], given.settings["clustering"])
    return SimpleNamespace(finish=lambda: clusters)


def _tdd(given: Given) -> Any:
    from ...trajectories.tdd import TddStage

    tracks, clusters = given.records["tracks"], given.records["clusters"]
    return TddStage(tracks, clusters, given.backbone.maps, given.settings["tdd"])


@cache
def _compile_tracker(decode: DecodeSettings, tracking: TrackSettings) -> None:
    """Numba compiles at first use."""
    frames = np.zeros((18, 96, 128, 3), np.uint8)
    patch = np.random.default_rng(0).integers(0, 256, (12, 12, 1)).repeat(4, 0).repeat(4, 1)
    for index, frame in enumerate(frames):
        frame[24:72, 2 * index : 2 * index + 48] = patch
    cluster(track(frames, tracking))


STAGES = {
    "features": Stage("features", FrameFeatures, ("decode", "sampling"), _features, backbone="rows"),
    "tracks": Stage("tracks", Tracks, ("decode", "tracking"), _tracks, warm_up=_compile_tracker),
    "clusters": Stage("clusters", Clusters, ("clustering",), _clusters, "tracks", decodes=False),
    "tdd": Stage("TDD descriptors", Candidates, ("tdd",), _tdd, "clusters", backbone="maps"),
}


def title(kind: str) -> str:
    return STAGES[kind].title if kind in STAGES else "imported features" if kind == "imported" else kind
