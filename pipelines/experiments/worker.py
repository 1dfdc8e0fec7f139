"""One run of a recipe as a task for a supervised child process, here or on a Dask worker."""

import math
import os
import signal
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...artifacts.cache import MARKER
from ...artifacts.errors import VidcapError
from ...artifacts.manifests import Outcome
from ...artifacts.own_code import OwnClass
from ...extractors.devices import worker_devices
from ..console import speaking_to_stderr, warn
from ..runs.folder import RunFolder
from ..training.api import train
from ..workers.settings import JobSettings
from ..workers.source_version import source_version
from ..workers.supervisor import run_task
from ..workers.tasks import Fatal, Job, Task

LOG = "train.log"


@dataclass(frozen=True)
class TrainingJob(Job):
    STOP_SIGNAL = signal.SIGTERM  # so that the last epoch is saved

    version: str


@dataclass(frozen=True)
class _TrainingTask(Task):
    arguments: dict[str, Any]

    def limits(self, settings: JobSettings) -> tuple[float, float]:
        return math.inf, math.inf

    def run(self, opened: int, beat: Callable[[], None]) -> Outcome:
        with Path(self.arguments["out"], LOG).open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        beat()
        try:
            # A worker's children take turns over its GPUs.
            device = worker_devices(self.arguments["config"]["train"].get("device", "auto"), opened + 1)[-1]
            with speaking_to_stderr():
                train(**self.arguments, device=device)
        except (VidcapError, OSError) as error:
            is_own = isinstance(self.arguments.get("model"), OwnClass)  # whose author needs the traceback
            warn(traceback.format_exc() if is_own else str(error))
            return Outcome("failed", " ".join(str(error).splitlines()), "refused")
        return Outcome("ok")


def train_in_child(job: TrainingJob, arguments: dict[str, Any]) -> str | None:
    """`arguments` are `train`'s. Returns why the run failed, if it did."""
    out = Path(arguments["out"])
    if job.version != source_version():
        return f"its worker runs vidcap {source_version()}, and this is {job.version}."
    for path in (Path(arguments["cache"], MARKER), out):
        if not path.exists():
            return f"its worker does not see {path}."
    if RunFolder(out).finished:  # by a worker that was lost before it could say so
        return None
    result = run_task(job, _TrainingTask(arguments))
    if isinstance(result, Fatal):
        return result.message
    return f"{result.cause}. See {out / LOG}." if result.failure == "crash" else result.cause
