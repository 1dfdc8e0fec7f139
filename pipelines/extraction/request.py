"""The arguments and the settings file, checked and turned into what is to be made."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...artifacts.cache import Cache
from ...artifacts.errors import require
from ...artifacts.variants import Variant
from ...extractors.backbones.loading import choose_precision
from ...extractors.backbones.settings import NetworkSettings
from ...extractors.backbones.table import backbone_spec
from ...extractors.devices import worker_devices
from ...extractors.video.settings import DecodeSettings, Sampling, check_decoder
from ...parsing.dependencies import ParseSettings
from ...trajectories.settings import ClusterSettings, TddSettings, TrackSettings
from ..config import Config
from ..stages import keys
from ..workers.settings import JobSettings
from .networks import DEFAULT_BACKBONE, Networks
from .tasks import Job


@dataclass(frozen=True)
class Request:
    features: tuple[str, ...]
    tdd_backbone: str | None  # None for no trajectories
    transitions: bool
    decode: DecodeSettings
    sampling: Sampling
    network: NetworkSettings
    tracking: TrackSettings
    clustering: ClusterSettings
    tdd: TddSettings
    parsing: ParseSettings
    job: JobSettings

    @property
    def backbones(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.features, self.tdd_backbone))))

    def check(self, *, local: bool) -> None:
        """What can be known without the weights. A cluster's devices are its workers' to check."""
        check_decoder(self.decode)
        for spec in map(backbone_spec, self.backbones):
            require(
                spec.has_maps or spec.name != self.tdd_backbone,
                f"{spec.name} has no convolutional maps for TDD. Name another with --tdd-backbone.",
            )
            if local:
                choose_precision(spec, self.network.precision, worker_devices(self.network.device, 1)[0])

    def new_job(self, cache: Cache, networks: Networks) -> Job:
        parsing = self.parsing if self.transitions else None
        shared = self.job, self.network, self.decode, self.tracking
        return Job(secrets.token_hex(8), str(cache.root), *shared, networks.by_hash(), parsing)

    def variants(self, cache: Cache, networks: Networks) -> list[Variant]:
        """Those of the videos, each after the one that it derives from."""
        variants = [
            keys.features_variant(
                name, networks.key(name, cache), self.decode, self.sampling, networks.hints(name)
            )
            for name in self.features
        ]
        if name := self.tdd_backbone:
            tracks = keys.tracks_variant(self.decode, self.tracking)
            clusters = keys.clusters_variant(tracks, self.clustering)
            tdd = keys.tdd_variant(name, networks.key(name, cache), clusters, self.tdd, networks.hints(name))
            variants += [tracks, clusters, tdd]
        return variants


def read_sampling(config: Config, frames: int | Literal["all"] | None, fps: float | None) -> Sampling:
    """Either flag replaces whichever of the two the file gives."""
    require(frames is None or fps is None, "give either --frames or --fps, not both")
    sampling = config.section("sampling", Sampling)
    return (
        sampling
        if frames is None and fps is None
        else Config({}).section("sampling", Sampling, frames=frames, fps=fps)
    )


def default_tdd_backbone(features: Sequence[str], cache: Cache) -> str:
    """The first frame backbone with maps among those asked for or, if none is, among those stored."""
    names = features or [variant.name for variant in cache.variants("features")]
    return next((name for name in names if backbone_spec(name).has_maps), DEFAULT_BACKBONE)


def read_request(
    config: Config,
    features: Sequence[str],
    tdd_backbone: str | None,
    transitions: bool,
    sampling: Sampling,
    overrides: dict[str, dict[str, Any]],
) -> Request:
    """`overrides` holds the flags' values by section, with None for a flag that was not given."""

    def section(name: str, kind: type[Any]) -> Any:
        return config.section(name, kind, **overrides.get(name, {}))

    return Request(
        tuple(dict.fromkeys(features)),
        tdd_backbone,
        transitions,
        section("decode", DecodeSettings),
        sampling,
        section("network", NetworkSettings),
        section("tracking", TrackSettings),
        section("clustering", ClusterSettings),
        section("tdd", TddSettings),
        section("parsing", ParseSettings),
        section("job", JobSettings),
    )
