"""What a thread does with a run, here or in a Dask worker: it starts a child process, and waits for it."""

import itertools
import json
import os
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...artifacts.cache import MARKER
from ...artifacts.errors import VidcapError
from ...extractors.devices import worker_devices
from ..runs.folder import RunFolder
from ..workers.source_version import source_version

LOG = "train.log"
_lock = threading.Lock()
_children: dict[int, tuple[str, subprocess.Popen[bytes]]] = {}  # by slot, with the job's id
_stopped: deque[str] = deque(maxlen=1000)


@dataclass(frozen=True)
class Job:
    id: str
    version: str
    threads: int  # of each child


def training_version() -> str:
    return source_version()


def train_in_child(job: Job, arguments: dict[str, Any]) -> str | None:
    """`arguments` are `train`'s. Returns why the run failed, if it did."""
    out = Path(arguments["out"])
    if job.version != training_version():
        return f"its worker runs vidcap {training_version()}, and this is {job.version}."
    for path in (Path(arguments["cache"], MARKER), out):
        if not path.exists():
            return f"its worker does not see {path}."
    if RunFolder(out).finished:  # by a worker that was lost before it could say so
        return None
    try:
        with _lock:
            if job.id in _stopped:
                return "it was stopped"
            slot = next(each for each in itertools.count() if each not in _children)
            # A worker's children take turns over its GPUs.
            device = worker_devices(arguments["config"]["train"].get("device", "auto"), slot + 1)[slot]
            child = _start(job, arguments | {"device": device})
            _children[slot] = job.id, child
    except (VidcapError, OSError) as error:
        return str(error)
    status = child.wait()
    with _lock:
        del _children[slot]
        _close_input(child)
    if status < 0:
        return f"its process was ended by signal {-status}. See {out / LOG}."
    return "".join((out / LOG).read_text("utf-8", "replace").splitlines()[-1:]) if status else None


def _start(job: Job, arguments: dict[str, Any]) -> subprocess.Popen[bytes]:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(job.threads))
    with Path(arguments["out"], LOG).open("ab") as log:
        child = subprocess.Popen(
            # -P keeps the user's own modules, in the working directory, from shadowing any library.
            [sys.executable, "-P", "-m", f"{__package__}.child"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env={**os.environ, **threads},
            start_new_session=True,  # Ctrl-C is for the client, which then stops the children
        )
    assert child.stdin is not None
    with suppress(BrokenPipeError):  # its log says why
        child.stdin.write(f"{json.dumps(arguments)}\n".encode())
        child.stdin.flush()
    return child


def _close_input(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin is not None
    with suppress(BrokenPipeError):
        child.stdin.close()


def stop_job(job_id: str) -> None:
    """Have the job's children save their last epoch and end, and start no more."""
    with _lock:
        _stopped.append(job_id)
        for owner, child in _children.values():
            if owner == job_id:
                _close_input(child)
