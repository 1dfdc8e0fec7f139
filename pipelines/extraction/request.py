"""What an extraction is asked for: its stages, their settings, and their backbones' weights."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ...artifacts.cache import Cache
from ...artifacts.errors import require
from ...artifacts.own_code import Choice, name_of
from ...artifacts.variants import Variant
from ...extractors.backbones.finding import find_weights
from ...extractors.backbones.loading import check_backbone, choose_precision
from ...extractors.backbones.settings import NetworkSettings
from ...extractors.backbones.table import backbone_spec
from ...extractors.devices import worker_devices
from ...extractors.video.settings import Sampling, check_decoder
from ..config import Config
from ..stages.calibrations import adopted_calibration
from ..stages.keys import network_key, stage_variant
from ..stages.table import SECTIONS, STAGES
from .job import Network, network_id

WeightFiles = Mapping[str, str | os.PathLike[str]]
DEFAULT_BACKBONE = "resnet50"


class Request:
    """`wanted` pairs each stage with its backbone. Making one refuses what can be known without weights.

    `sampling` gives a backbone's own section of that name.
    """

    has_transitions = False  # without being asked for them

    def __init__(
        self,
        wanted: Iterable[tuple[str, Choice]],
        sections: Mapping[str, Any],
        sampling: Callable[[Choice], Sampling],
        *,
        local: bool,
    ) -> None:
        self.wanted, self.sections, self._local = list(dict.fromkeys(wanted)), sections, local
        self._sampling = {backbone: sampling(backbone) for _, backbone in self.wanted}
        self.networks: dict[str, Network] = {}  # by name, after `fetch`
        self._hints: dict[str, dict[str, Any]] = {}
        check_decoder(sections["decode"])
        for kind, backbone in self.wanted:
            spec, network = backbone_spec(backbone), sections["network"]
            require(
                spec.has_maps or STAGES[kind].backbone != "maps",
                f"{spec.name} has no convolutional maps for TDD. Name another with --tdd-backbone.",
            )
            if local:  # a cluster's devices are its workers' to check
                choose_precision(spec, network.precision, worker_devices(network.device, 1)[0])

    def fetch(self, files: WeightFiles, cache: Cache) -> None:
        """Find the weights, and refuse those that do not fit, unless they have done this work before."""
        self.networks = find_networks([backbone for _, backbone in self.wanted], files)
        self._hints = {name: {"weights": self.networks[name].weights.path} for name in files}
        settings = self.sections["network"]
        stored = (each for each in cache.variants() if "network" in each.settings)
        proven = {(each.kind, network_id(each), each.settings["network"]["precision"]) for each in stored}
        for kind, backbone in self.wanted:
            network = self.networks[name_of(backbone)]
            if (kind, network.id, settings.precision) not in proven:
                ours = settings if self._local else NetworkSettings(device="cpu")
                check_backbone(backbone, network.weights, ours, maps=STAGES[kind].backbone == "maps")

    def variants(self, cache: Cache) -> list[Variant]:
        """Each after the one that it derives from. For int8, the cache must have the calibrations."""
        variants, precision = [], self.sections["network"].precision
        for kind, backbone in self.wanted:
            name, weights = name_of(backbone), self.networks[name_of(backbone)].weights
            calibration = adopted_calibration(cache, name, weights) if precision == "int8" else None
            key = network_key(backbone, weights, precision, calibration)
            sections = {**self.sections, "sampling": self._sampling[backbone]}
            variants += stage_variant(kind, sections, name, key, self._hints.get(name, {})).lineage
        return list(dict.fromkeys(variants))


def find_networks(backbones: Iterable[Choice], files: WeightFiles) -> dict[str, Network]:
    """By name. Fetches the weights that are not on disk."""
    named: dict[str, Choice] = {}
    for backbone in backbones:
        other = named.setdefault(name_of(backbone), backbone)
        require(other == backbone, f"{other} and {backbone} have one name. Extract them one at a time.")
    for name in files:
        require(
            name in named,
            f"--weights names {name}, but the backbones in use are: {', '.join(named) or 'none'}.",
        )
    return {
        name: Network(backbone, find_weights(backbone, Path(files[name]) if name in files else None))
        for name, backbone in named.items()
    }


def download(backbones: Iterable[Choice], files: WeightFiles) -> dict[str, str]:
    """Fetch and check weights, and return where each backbone's are."""
    networks = find_networks(backbones, files)
    for network in networks.values():
        check_backbone(network.backbone, network.weights, NetworkSettings(device="cpu"))
    return {name: network.weights.path for name, network in networks.items() if network.weights.path}


def read_sections(config: Config, **overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`overrides` holds the flags' values by section, with None for a flag that was not given."""
    return {name: config.section(name, kind, **overrides.get(name, {})) for name, kind in SECTIONS.items()}


def read_sampling(
    config: Config,
    frames: int | Literal["all"] | None,
    fps: float | None,
    backbone: Choice = DEFAULT_BACKBONE,
) -> Sampling:
    """Either flag replaces whichever of the two the file gives. The defaults are the backbone's."""
    require(frames is None or fps is None, "give either --frames or --fps, not both")
    sampling = config.section("sampling", Sampling, backbone_spec(backbone).sampling)
    if frames is None and fps is None:
        return sampling
    return Config({}).section("sampling", Sampling, {"centred": sampling.centred}, frames=frames, fps=fps)


def default_maps_backbone(features: Sequence[Choice], cache: Cache) -> Choice:
    """The first frame backbone with maps among those asked for or, if none is, among ours that are stored."""
    names = features or [variant.name for variant in cache.variants("features") if not variant.code]
    return next((name for name in names if backbone_spec(name).has_maps), DEFAULT_BACKBONE)
