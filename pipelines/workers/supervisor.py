"""What runs in a worker's thread: it hands a task to a child process, and waits with a deadline."""

import contextlib
import itertools
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict, deque
from dataclasses import replace
from multiprocessing import Pipe

from ...artifacts.manifests import Outcome
from .tasks import BEAT, LOADING_SECONDS, Fatal, Job, News, Result, Task, crashed

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    *("NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"),
)
# A nanny's trim threshold, or glibc's own, gives each layer's buffers back to the kernel after use.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
# Each further arena reserves 64 MB of addresses, which count where a queue caps virtual memory.
_ALLOCATOR["MALLOC_ARENA_MAX"] = "1"


class _Child:
    def __init__(self, job: Job, slot: int, first_slot: int) -> None:
        self.job_id, self.stop_signal, self.slot, self.busy = job.id, job.STOP_SIGNAL, slot, True
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._connection, theirs = Pipe()
        threads = dict.fromkeys(_THREAD_VARIABLES, str(job.settings.threads or 1))
        arguments = theirs.fileno(), os.getpid(), int(job.STOP_SIGNAL)
        with theirs:
            self.process = subprocess.Popen(
                # -P keeps the user's own modules, in the working directory, from shadowing any library.
                # -u lets what a user's model prints reach the log before the child is killed.
                [sys.executable, "-Pu", "-m", f"{__package__}.child", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env={**os.environ, **threads, **_ALLOCATOR},
                start_new_session=True,  # Ctrl-C is for the client, which then stops the children
            )
        self._greeting = [(job, first_slot + slot)]

    def perform(self, job: Job, task: Task) -> Result:
        limit, stall = task.limits(job.settings)
        deadline, patience, started = math.inf, LOADING_SECONDS, False
        try:
            self._log.truncate(0)
            for message in (*self._greeting, task):
                self._connection.send(message)
            self._greeting = []
            while self._wait(min(deadline, time.monotonic() + patience)):
                if isinstance(message := self._connection.recv(), News):
                    _pass_on(job, message)
                elif isinstance(message, Fatal):
                    return replace(message, loading=not started and not message.in_cache)
                elif message != BEAT:
                    return message
                if not started:
                    started, deadline, patience = True, time.monotonic() + limit, stall
        except (EOFError, OSError):
            return crashed(self._last_words(), started=started)
        self.kill()
        if not started:
            return crashed(f"it took more than {patience:g} s", started=False)
        if time.monotonic() >= deadline:
            return Outcome("failed", f"it passed the time limit of {limit:g} s (--timeout)", "timeout")
        cause = f"no frame came for {patience:g} s (stall_seconds under [job] in --config)"
        return Outcome("failed", cause, "timeout")

    def _wait(self, until: float) -> bool:
        while not self._connection.poll(max(0, min(3600, until - time.monotonic()))):
            if time.monotonic() >= until:
                return False
        return True

    def _last_words(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.kill()
        status = self.process.returncode or 0
        how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
        hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        last_lines = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"the worker's process crashed with {how}{hint}", *last_lines])

    def kill(self) -> None:
        self.process.kill()
        self.await_end()

    def await_end(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):  # a dead network mount can hold it for long
            self.process.wait(1)

    def close(self) -> None:
        self.kill()
        self._connection.close()
        self._log.close()


def _worker_address() -> str:
    from distributed import get_worker

    with contextlib.suppress(ValueError):  # a recipe's own threads are in no Dask worker
        return get_worker().address
    return "this machine"


def _pass_on(job: Job, news: News) -> None:
    from distributed import get_worker

    get_worker().log_event(job.id, news.text)


class _Children:
    """This worker's children, of every job. There are never more of them than it has threads."""

    def __init__(self) -> None:
        self._lock = threading.Condition()
        # By job, the slots that have had a child, and for those that cannot load the models, why.
        self._slots: dict[str, dict[int, Fatal | None]] = defaultdict(dict)
        self._all: list[_Child] = []
        self.first_slots: dict[str, int] = {}  # by job

    def take(self, job: Job) -> _Child | Fatal:
        """Once a slot has been left out no new one is opened, so a thread may have to wait for a child."""
        with self._lock:
            while job.id not in _ENDED:
                for child in [child for child in self._all if not child.busy]:
                    if child.job_id == job.id and child.process.poll() is None:
                        child.busy = True
                        return child
                    self._drop(child)
                slots, taken = self._slots[job.id], {child.slot for child in self._all}
                causes = [cause for cause in slots.values() if cause]
                if causes and len(causes) == len(slots):
                    return replace(causes[0], worker=_worker_address())
                for slot in slots if causes else itertools.count():
                    if slot not in taken and not slots.setdefault(slot, None):
                        self._all.append(_Child(job, slot, self.first_slots.get(job.id, 0)))
                        return self._all[-1]
                self._lock.wait()
            return Fatal("it was stopped")

    def give_back(self, child: _Child, *, sound: bool) -> None:
        with self._lock:
            child.busy = False
            if not sound or child.job_id in _ENDED:
                self._drop(child)
            self._lock.notify_all()

    def leave_out(self, child: _Child, cause: Fatal) -> None:
        with self._lock:
            if child.job_id not in _ENDED:
                self._slots[child.job_id][child.slot] = cause
            self._lock.notify_all()

    def end(self, job_id: str) -> None:
        with self._lock:
            self._slots.pop(job_id, None)
            self._lock.notify_all()
            self.first_slots.pop(job_id, None)
            theirs = [child for child in self._all if child.job_id == job_id]
            for child in theirs:
                child.process.send_signal(child.stop_signal)
            for child in theirs:
                if child.busy:  # its thread is still reading from it, and drops it
                    child.await_end()
                else:
                    self._drop(child)

    def _drop(self, child: _Child) -> None:
        self._all.remove(child)
        child.close()


# By worker. Several may share a process, and a child dies with the thread that started it.
_CHILDREN: dict[str, _Children] = {}
_ENDED: deque[str] = deque(maxlen=1000)  # jobs


def _children(worker: str) -> _Children:
    return _CHILDREN.setdefault(worker, _Children())


def set_first_slot(worker: str, job_id: str, slot: int) -> None:
    """Number this worker's children after those of its machine's other workers, which share its GPUs."""
    _children(worker).first_slots[job_id] = slot


def run_task(job: Job, task: Task, *, retry: bool = True) -> Result:
    children = _children(_worker_address())
    try:
        child = children.take(job)
    except OSError as error:
        return Fatal(f"cannot start a worker's process: {error}")
    if isinstance(child, Fatal):
        return child
    sound = False
    try:
        result = child.perform(job, task)
        sound = isinstance(result, Outcome) and result.failure not in ("crash", "timeout")
        died = child.process.poll() is not None
    finally:
        children.give_back(child, sound=sound)
    # A second try in a fresh process clears a video of what an earlier one, or a stray kill, did.
    if retry and (died if isinstance(result, Fatal) else result.failure == "crash"):
        return run_task(job, task, retry=False)
    if isinstance(result, Fatal) and result.loading:
        children.leave_out(child, result)
    return result


def end_job(job_id: str) -> None:
    """Stop the job's children, and start no more."""
    _ENDED.append(job_id)
    for children in list(_CHILDREN.values()):
        children.end(job_id)
