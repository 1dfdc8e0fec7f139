"""From settings to variants. What is written here decides when work is done again, so tests pin it."""

from dataclasses import asdict
from typing import Any

from ...artifacts.files import digest
from ...artifacts.variants import Variant
from ...extractors.backbones.table import BACKBONE_VERSION
from ...extractors.video.settings import DECODER_VERSION, DecodeSettings, Sampling
from ...extractors.weights.files import Weights
from ...parsing.dependencies import ParseSettings, pipeline_version
from ...trajectories.settings import ClusterSettings, TddSettings, TrackSettings

LIMITS = ("max_pixels", "max_seconds")  # these refuse a video, and never change a result


def _versioned(settings: Any, version: int) -> dict[str, Any]:
    return {name: value for name, value in asdict(settings).items() if name not in LIMITS} | {
        "version": version
    }


def network_key(weights: Weights, precision: str, calibration: bytes | None = None) -> dict[str, Any]:
    key = {"version": BACKBONE_VERSION, "weights": weights.sha256, "precision": precision}
    return key | ({"calibration": digest(calibration)} if calibration else {})


def features_variant(
    name: str, network: dict[str, Any], decode: DecodeSettings, sampling: Sampling, hints: dict[str, Any]
) -> Variant:
    rows = {"frames": sampling.frames} if sampling.fps is None else {"fps": sampling.fps}
    settings = {"decode": _versioned(decode, DECODER_VERSION), "sampling": rows, "network": network}
    return Variant("features", name, settings, hints)


def tracks_variant(decode: DecodeSettings, tracking: TrackSettings) -> Variant:
    settings = {
        "decode": _versioned(decode, DECODER_VERSION),
        "tracking": _versioned(tracking, tracking.VERSION),
    }
    return Variant("tracks", "tracks", settings)


def clusters_variant(tracks: Variant, clustering: ClusterSettings) -> Variant:
    settings = {"parent": tracks.identity(), "clustering": _versioned(clustering, clustering.VERSION)}
    return Variant("clusters", "clusters", settings)


def tdd_variant(
    name: str, network: dict[str, Any], clusters: Variant, tdd: TddSettings, hints: dict[str, Any]
) -> Variant:
    settings = {"parent": clusters.identity(), "tdd": _versioned(tdd, tdd.VERSION), "network": network}
    return Variant("tdd", name, settings, hints)


def transitions_variant(parsing: ParseSettings) -> Variant:
    settings = _versioned(parsing, parsing.VERSION) | {"pipeline_version": pipeline_version(parsing)}
    return Variant("transitions", "transitions", {"parsing": settings})


def section(variant: Variant, name: str) -> dict[str, Any]:
    """A stage's settings as they were for this variant, or for the nearest one that it derives from."""
    if name not in variant.settings:
        return section(variant.parent, name)
    return {key: value for key, value in variant.settings[name].items() if key != "version"}


def outdated_stages(variant: Variant) -> list[str]:
    """The stages that would no longer compute just what they did for this variant."""
    current = {
        "decode": DECODER_VERSION,
        "network": BACKBONE_VERSION,
        "tracking": TrackSettings.VERSION,
        "clustering": ClusterSettings.VERSION,
        "tdd": TddSettings.VERSION,
    }
    made = {name: variant.settings[name]["version"] for name in current if name in variant.settings}
    return [name for name, version in made.items() if version != current[name]]
