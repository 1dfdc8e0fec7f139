"""What the tasks of one extraction share, and what a worker loads once for them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...artifacts.cache import MARKER, Cache
from ...artifacts.errors import require
from ...artifacts.files import temporary_path
from ...artifacts.own_code import Choice, OwnClass, name_of
from ...artifacts.variants import Variant
from ...extractors.backbones.finding import find_weights
from ...extractors.backbones.loading import load_backbone
from ...extractors.backbones.table import backbone_spec
from ...extractors.devices import explain_device, gpu_uuid, worker_devices
from ...extractors.video.settings import check_decoder
from ...extractors.weights.files import Weights
from ...parsing.dependencies import Parser, load_parser, pipeline_version
from ..stages.calibrations import read_calibration
from ..stages.keys import settings_of
from ..stages.table import STAGES
from ..workers.gpu_host import GpuHost
from ..workers.tasks import Job

if TYPE_CHECKING:
    from ...extractors.audio.mfcc import Mfcc
    from ...extractors.backbones.backbone import Backbone, Part

NetworkId = tuple[
    str, str, str | None
]  # a backbone's name, and the hashes of its weights and of its own code


def network_id(variant: Variant) -> NetworkId:
    return variant.name, variant.settings["network"]["weights"], variant.code


@dataclass(frozen=True)
class Network:
    """A backbone, and its weights on disk."""

    backbone: Choice
    weights: Weights

    @property
    def id(self) -> NetworkId:
        code = self.backbone.sha256 if isinstance(self.backbone, OwnClass) else None
        return name_of(self.backbone), self.weights.sha256, code


@dataclass(frozen=True)
class ExtractionJob(Job):
    """The settings that shape an artifact travel in its variant, and not here."""

    sections: Mapping[str, Any]  # for the limits, the device and the parser
    networks: Mapping[NetworkId, Network]
    cache: str = ""  # none, for captioning
    parses: bool = False
    calibrations: Mapping[str, bytes] = field(default_factory=dict)  # by hash, those that no cache holds

    @property
    def device(self) -> str:
        return self.sections["network"].device

    @property
    def backbones(self) -> list[Choice]:
        return [network.backbone for network in self.networks.values()]

    def open(self, slot: int, *, hosted: bool = False) -> "Worker":
        return Worker(self, slot, hosted)

    def probe(self) -> tuple[str | None, str | None]:
        """A file that it left in the cache for the client to find, and the version of its parser."""
        check_decoder(self.sections["decode"])
        worker_devices(self.device, 1)
        pipeline = pipeline_version(self.sections["parsing"]) if self.parses else None
        for each in self.networks.values():
            if isinstance(code := each.backbone, OwnClass):  # which only a child may run, and then checks
                require(code.file.is_file(), f"it does not see {code.file}")
            elif each.weights.path:
                found = find_weights(each.backbone, Path(each.weights.path))
                require(found == each.weights, f"it has other weights at {each.weights.path}")
        cache = Cache(self.cache)
        if not self.cache or not os.access(cache.root / MARKER, os.R_OK):
            return None, pipeline
        with cache.writing(cache.root):
            (token := temporary_path(cache.root)).touch()
        return token.name, pipeline

    def explain_device(self) -> tuple[str, bool]:
        return explain_device(self.device)

    def objection(self, probed: tuple[str | None, str | None]) -> str | None:
        if not self.cache:
            return None
        (name, theirs), parsing = probed, self.sections["parsing"]
        if not name or not (token := Path(self.cache, Path(name).name)).exists():
            return f"it does not see the cache {self.cache}"
        token.unlink(missing_ok=True)
        if self.parses and theirs != (ours := pipeline_version(parsing)):
            return f"it has {parsing.pipeline} {theirs}, and this machine has {ours}"
        return None


class Worker:
    """A process's networks and parser, each loaded when first needed. Children take turns over the GPUs."""

    def __init__(self, job: ExtractionJob, slot: int, hosted: bool) -> None:
        self.job, self._slot, self._hosted, self.threads = job, slot, hosted, job.settings.threads or 1
        self._backbones: dict[object, Backbone | Mfcc] = {}

    @property
    def device(self) -> str:
        return worker_devices(self.job.device, self._slot + 1)[self._slot]

    @cached_property
    def host(self) -> GpuHost | None:
        """The process that runs this one's networks, if they are on a GPU."""
        uuid = self._hosted and gpu_uuid(self.device)
        return GpuHost(self.job, self._slot, uuid) if uuid else None

    def backbone(self, variant: Variant) -> "Backbone | Mfcc":
        job, key = self.job, variant.settings["network"]
        precision, sha256 = key["precision"], key.get("calibration")
        if (loaded := (network_id(variant), precision, sha256)) not in self._backbones:
            network = job.networks[network_id(variant)]
            self._backbones[loaded] = self._hosted_backbone(variant, network) or load_backbone(
                network.backbone,
                network.weights,
                replace(job.sections["network"], precision=precision),
                device=self.device,
                threads=self.threads,
                calibration=sha256
                and (job.calibrations.get(sha256) or read_calibration(Cache(job.cache), sha256)),
            )
        return self._backbones[loaded]

    def _hosted_backbone(self, variant: Variant, network: Network) -> "Backbone | None":
        if not (host := self.host) or backbone_spec(network.backbone).hears:
            return None
        (fields,) = host.call("describe_backbone", (variant,), [None], loads=True)
        # Only now, or the host would not start until this process had imported torch.
        from ...extractors.backbones.backbone import HostedBackbone

        # Inputs of different sizes cannot share a batch.
        return HostedBackbone(
            **fields,
            ask=lambda part, items: host.call("run_backbone", (variant, part, items[0].shape), items),
        )

    def describe_backbone(self, variant: Variant, items: list[None]) -> list[dict[str, Any]]:
        """In a GPU's host: all of the backbone but its network."""
        return [vars(self.backbone(variant)) | {"runner": None}] * len(items)

    def run_backbone(self, variant: Variant, part: "Part", _shape: object, items: list[Any]) -> Any:
        """In a GPU's host: `Backbone.run`, on arrays."""
        import torch

        backbone: Any = self.backbone(variant)
        return backbone.run(part, list(map(torch.from_numpy, items)))

    def prepare(self, variants: Sequence[Variant]) -> dict[Variant, "Backbone | Mfcc"]:
        """Do all that should precede a video's time limit, and return the variants' backbones."""
        backbones = {each: self.backbone(each) for each in variants if STAGES[each.kind].backbone}
        for variant in variants:
            STAGES[variant.kind].warm_up(**settings_of(variant, self.job.sections))
        return backbones

    @cached_property
    def parser(self) -> Parser:
        return load_parser(self.job.sections["parsing"])
