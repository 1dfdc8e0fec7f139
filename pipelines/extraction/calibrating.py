"""Having a backbone calibrated for int8 on the videos. The cache keeps the result for all later ones."""

import importlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError
from ...artifacts.manifests import Outcome, Video
from ...artifacts.stages import Source
from ...extractors.weights.files import Weights
from ..console import note
from ..stages.calibrations import adopt_calibration, adopted_calibration
from ..workers.runner import Runner
from ..workers.tasks import Task
from .job import ExtractionJob, Worker


@dataclass(frozen=True)
class _CalibrationTask(Task):
    name: str
    weights: Weights
    sources: list[Source]

    def run(self, opened: Worker, beat: Callable[[], None]) -> Outcome:
        from ...extractors.backbones.calibration import calibrate

        beat()
        decode = opened.job.sections["decode"]
        calibration = calibrate(self.name, self.weights, self.sources, decode, threads=opened.threads)
        adopt_calibration(Cache(opened.job.cache), self.name, self.weights, calibration)
        return Outcome("ok")


class _WarmUpTask(Task):
    """Imports torch, which takes seconds, in a worker that would otherwise only wait for a calibration."""

    def run(self, opened: Worker, beat: Callable[[], None]) -> Outcome:
        importlib.import_module("torch")
        return Outcome("ok")


def calibrate_missing(job: ExtractionJob, videos: Sequence[Video], runner: Runner) -> None:
    readable = [video for video in videos if not video.unreadable]
    if job.sections["network"].precision != "int8" or not readable:
        return
    for (name, _, _), network in job.networks.items():
        if adopted_calibration(Cache(job.cache), name, network.weights) is None:
            runner.start(job.backbones, job.device, [video.path for video in readable], len(readable))
            note(f"Calibrating {name} for int8.")
            _calibrate(name, network.weights, [video.source for video in readable], runner)


def _calibrate(name: str, weights: Weights, sources: list[Source], runner: Runner) -> None:
    cause = None
    # If a video hangs or crashes the worker, one of the halves is without it.
    for sample in filter(None, (sources, sources[::2], sources[1::2])):
        tasks: list[Task] = [_CalibrationTask(name, weights, sample)]
        tasks += [_WarmUpTask()] * ((runner.job.settings.workers or 1) - 1)
        [outcome] = [outcome for task, outcome in runner.run(deque(tasks)) if task is tasks[0]]
        if outcome.status == "ok":
            return
        cause = outcome.cause
    raise InputError(f"cannot calibrate {name} for int8: {cause}")
