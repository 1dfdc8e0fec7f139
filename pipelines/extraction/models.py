"""What a worker process loads once, and keeps from one task to the next."""

import json
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...artifacts.cache import Cache
from ...artifacts.variants import Variant
from ...extractors.backbones.loading import load_backbone
from ...extractors.devices import worker_devices
from ...parsing.dependencies import Parser, ParseSettings, load_parser
from ...trajectories import TrackSettings, cluster, track
from ..stages.calibrations import read_calibration
from .tasks import Job

if TYPE_CHECKING:
    from ...extractors.backbones.backbone import Backbone


class Models:
    """`slot` numbers the processes of one machine, which take turns over its GPUs."""

    def __init__(self, job: Job, slot: int) -> None:
        self._job, self._slot = job, slot
        self._backbones: dict[str, Backbone] = {}
        self._trackers: set[TrackSettings] = set()
        self.threads = job.settings.threads or 1

    def backbone(self, variant: Variant) -> "Backbone":
        network = variant.settings["network"]
        key = json.dumps([variant.name, network], sort_keys=True)
        if key not in self._backbones:
            calibration = network.get("calibration")
            self._backbones[key] = load_backbone(
                variant.name,
                self._job.weights[variant.name, network["weights"]],
                replace(self._job.network, precision=network["precision"]),
                device=worker_devices(self._job.network.device, self._slot + 1)[self._slot],
                threads=self.threads,
                calibration=calibration and read_calibration(Cache(self._job.cache), calibration),
            )
        return self._backbones[key]

    def compile_tracker(self, settings: TrackSettings) -> None:
        """Numba compiles at first use, which must not count against a video's time limit."""
        if settings not in self._trackers:
            frames = np.zeros((18, 96, 128, 3), np.uint8)
            patch = np.random.default_rng(0).integers(0, 256, (12, 12, 1)).repeat(4, 0).repeat(4, 1)
            for index, frame in enumerate(frames):
                frame[24:72, 2 * index : 2 * index + 48] = patch
            cluster(track(frames, settings))
            self._trackers.add(settings)

    @cached_property
    def parser(self) -> Parser:
        return load_parser(self._job.parsing or ParseSettings())
