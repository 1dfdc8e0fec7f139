"""The backbones that a run names: their weights, their calibrations, and their part of a variant's key."""

import os
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError, require
from ...artifacts.manifests import Video
from ...extractors.backbones.finding import find_weights
from ...extractors.backbones.loading import check_backbone
from ...extractors.backbones.settings import NetworkSettings
from ...extractors.weights.files import Weights
from ..console import note
from ..stages.calibrations import adopted_calibration
from ..stages.keys import network_key
from ..workers.runner import Runner
from .tasks import CalibrationTask, Task, WarmUpTask

WeightFiles = Mapping[str, str | os.PathLike[str]]
DEFAULT_BACKBONE = "resnet50"


class Networks:
    """Making one fetches the weights that are not on disk."""

    def __init__(self, names: Iterable[str], files: WeightFiles | None, settings: NetworkSettings) -> None:
        names, self._settings = list(dict.fromkeys(names)), settings
        self._files = {name: Path(file) for name, file in (files or {}).items()}
        for name in self._files:
            require(
                name in names,
                f"--weights names {name}, but the backbones in use are: {', '.join(names) or 'none'}.",
            )
        self.weights = {name: find_weights(name, self._files.get(name)) for name in names}

    def check(self, cache: Cache, tdd_backbone: str | None, *, local: bool) -> None:
        """Refuse weights that do not fit. Those that have done this work before are spared the seconds."""
        stored = ((each, each.settings["network"]) for each in cache.variants("features", "tdd"))
        proven = {(each.kind, each.name, key["weights"], key["precision"]) for each, key in stored}
        settings = (
            self._settings if local else NetworkSettings(device="cpu")
        )  # a cluster's devices are not ours
        for name, weights in self.weights.items():
            kind = "tdd" if name == tdd_backbone else "features"
            if (kind, name, weights.sha256, self._settings.precision) not in proven:
                check_backbone(name, weights, settings, maps=kind == "tdd")

    def by_hash(self) -> dict[tuple[str, str], Weights]:
        return {(name, weights.sha256): weights for name, weights in self.weights.items()}

    def hints(self, name: str) -> dict[str, Any]:
        return {"weights": self.weights[name].path} if name in self._files else {}

    def key(self, name: str, cache: Cache) -> dict[str, Any]:
        precision = self._settings.precision
        calibration = adopted_calibration(cache, name, self.weights[name]) if precision == "int8" else None
        return network_key(self.weights[name], precision, calibration)

    def calibrate(self, cache: Cache, videos: Sequence[Video], runner: Runner) -> None:
        """Give each backbone that needs one a calibration. The cache keeps it for all later videos."""
        readable = [video for video in videos if not video.unreadable]
        if self._settings.precision != "int8" or not readable:
            return
        for name, weights in self.weights.items():
            if adopted_calibration(cache, name, weights) is None:
                runner.start(self.weights, [video.path for video in readable], len(readable))
                note(f"Calibrating {name} for int8.")
                self._calibrate(name, readable, runner)

    def _calibrate(self, name: str, videos: Sequence[Video], runner: Runner) -> None:
        sources, cause = [video.source for video in videos], None
        # If a video hangs or crashes the worker, one of the halves is without it.
        for sample in filter(None, (sources, sources[::2], sources[1::2])):
            tasks: list[Task] = [CalibrationTask(name, self.weights[name], sample)]
            tasks += [WarmUpTask()] * ((runner.job.settings.workers or 1) - 1)
            [outcome] = [outcome for task, outcome in runner.run(deque(tasks)) if task is tasks[0]]
            if outcome.status == "ok":
                return
            cause = outcome.cause
        raise InputError(f"cannot calibrate {name} for int8: {cause}")


def download(features: Sequence[str], tdd_backbone: str | None, files: WeightFiles) -> dict[str, str]:
    """Fetch and check weights, and return where each backbone's are."""
    names = [*(features or [DEFAULT_BACKBONE]), *filter(None, [tdd_backbone])]
    found = Networks(names, files, NetworkSettings()).weights
    for name, weights in found.items():
        check_backbone(name, weights, NetworkSettings(device="cpu"))
    return {name: weights.path for name, weights in found.items()}
