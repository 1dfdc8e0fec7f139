"""The process that does a worker thread's tasks, so that a crash or a hang costs nothing but itself.

It is given the job and its slot, then one task at a time. It answers each with a `BEAT` once what it needs
is loaded, more of them while frames go by, and a result.
"""

import contextlib
import ctypes
import math
import os
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

from ...artifacts.errors import CacheError, InputError, ShortageError
from .tasks import BEAT, Fatal, Job, News, Result, Task, crashed

_IDLE_SECONDS = 300  # after which the client is taken to be gone, and the memory is given back
_PR_SET_PDEATHSIG = 1


def _perform(job: Job, task: Task, opened: Any, connection: Connection) -> Result:
    last_beat = -math.inf

    def beat(news: News | None = None) -> None:
        nonlocal last_beat
        if news or time.monotonic() - last_beat > min(1, job.settings.stall_seconds / 10):
            last_beat = time.monotonic()
            connection.send(news or BEAT)

    try:
        return task.run(opened, beat)
    except (CacheError, InputError) as error:
        return Fatal(str(error), isinstance(error, CacheError))
    except ShortageError as error:
        return crashed(str(error), started=last_beat > -math.inf)
    except Exception as error:
        traceback.print_exc()
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} in {place.name}: {error}"
        return crashed(cause, started=last_beat > -math.inf)


def _interrupt(_signal: int, _frame: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the saving short
    raise KeyboardInterrupt


def _stop_with(parent: int, stop_signal: int) -> None:
    if stop_signal == signal.SIGTERM:
        signal.signal(signal.SIGTERM, _interrupt)
    if sys.platform == "linux":  # the kernel does it, even while a hung library holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, stop_signal)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os.kill(os.getpid(), stop_signal)

    threading.Thread(target=watch, daemon=True).start()


def main(descriptor: str, parent: str, stop_signal: str) -> None:
    connection = Connection(int(descriptor))
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            _stop_with(int(parent), int(stop_signal))
            job, slot = connection.recv()
            opened = job.open(slot, hosted=True)
            while connection.poll(_IDLE_SECONDS):
                connection.send(_perform(job, connection.recv(), opened, connection))
        except KeyboardInterrupt:
            connection.send(Fatal("it was stopped"))
    os._exit(0)  # tearing torch down would take a second, and nothing is unsaved


if __name__ == "__main__":
    main(*sys.argv[1:])
