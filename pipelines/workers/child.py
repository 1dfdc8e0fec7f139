"""The process that does a worker thread's tasks, so that a crash or a hang costs nothing but itself.

It is given the job and its slot, then one task at a time. It answers each with `STARTED` once the models
are loaded, `BEAT` while frames go by, and a result.
"""

import contextlib
import ctypes
import importlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

from ...artifacts.cache import Cache
from ...artifacts.errors import CacheError, InputError
from ...artifacts.manifests import Outcome
from ...artifacts.transitions import store_parses
from ...parsing.transitions import oracle
from ..extraction.models import Models
from ..extraction.tasks import CalibrationTask, Fatal, Job, ParseTask, Result, Task, VideoTask
from ..extraction.video_work import VideoWork, versions
from ..stages.calibrations import adopt_calibration
from .supervisor import BEAT, STARTED

_IDLE_SECONDS = 300  # after which the client is taken to be gone, and the memory is given back
_PR_SET_PDEATHSIG = 1


def _prepare(job: Job, task: Task, models: Models, beat: Callable[[], None]) -> Callable[[], Outcome]:
    if isinstance(task, VideoTask):
        return VideoWork(job, task, models, beat).run
    if isinstance(task, ParseTask):
        return lambda: _parse(job, task, models)
    if isinstance(task, CalibrationTask):
        return lambda: _calibrate(job, task, models)
    importlib.import_module("torch")
    return lambda: Outcome("ok")


def _parse(job: Job, task: ParseTask, models: Models) -> Outcome:
    heads = models.parser(task.sentences)
    provenance = {"versions": versions("vidcap", "spacy")}
    store_parses(Cache(job.cache), task.variant, task.sentences, heads, [*map(oracle, heads)], provenance)
    return Outcome("ok")


def _calibrate(job: Job, task: CalibrationTask, models: Models) -> Outcome:
    from ...extractors.backbones.calibration import calibrate

    calibration = calibrate(task.name, task.weights, task.sources, job.decode, threads=models.threads)
    adopt_calibration(Cache(job.cache), task.name, task.weights, calibration)
    return Outcome("ok")


def _perform(job: Job, task: Task, models: Models, connection: Connection) -> Result:
    last_beat = time.monotonic()

    def beat() -> None:
        nonlocal last_beat
        if time.monotonic() - last_beat > min(1, job.settings.stall_seconds / 10):
            last_beat = time.monotonic()
            connection.send(BEAT)

    started = False
    try:
        work = _prepare(job, task, models, beat)
        connection.send(STARTED)
        started = True
        return work()
    except (CacheError, InputError) as error:
        return Fatal(str(error), isinstance(error, CacheError))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} in {place.name}: {error}"
        return Outcome("failed", cause, "crash") if started else Fatal(f"cannot load the models: {cause}")


def _die_with(parent: int) -> None:
    if sys.platform == "linux":  # the kernel does it, even while a hung library holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def main(descriptor: str, parent: str) -> None:
    _die_with(int(parent))
    connection = Connection(int(descriptor))
    with contextlib.suppress(EOFError, ConnectionError):
        job, slot = connection.recv()
        models = Models(job, slot)
        while connection.poll(_IDLE_SECONDS):
            connection.send(_perform(job, connection.recv(), models, connection))
    os._exit(0)  # tearing torch down would take a second, and nothing is unsaved


if __name__ == "__main__":
    main(*sys.argv[1:])
