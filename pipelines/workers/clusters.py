"""The Dask cluster of a job: one that we start on this machine, or someone else's that we join."""

import gc
import json
import logging
import re
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, Scheduler, SpecCluster, Worker

from ...artifacts.errors import ClusterError, InputError
from ..console import note, warn
from .preflight import Report, examine, objection
from .supervisor import end_job, run_task
from .tasks import Job

_CONNECT_SECONDS = 15
_LOST_AFTER_SECONDS = 60
_EXAMINE_SECONDS = 600  # hashing the weights over a slow network
_GOODBYE_SECONDS = 1  # for each step, so that Ctrl-C is answered within three
_LOCAL_CONFIG = {
    "distributed.comm.require-encryption": False,  # a user's TLS settings are for their own clusters
    "distributed.worker.profile.enabled": False,  # it would only watch threads that wait
    "distributed.scheduler.worker-ttl": None,  # after Ctrl-Z or a suspend, the worker is still there
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class Cluster:
    """Examines each worker once. One that is unfit stops the job at the start, and later is left out.

    `videos` are paths that the workers must see. None stands for our own cluster, which needs no examining.
    """

    def __init__(self, client: Client, job: Job, videos: list[str] | None) -> None:
        self.client, self._job, self._videos = client, job, videos
        self._fit: dict[str, bool] = {}
        self._slots: Counter[str] = Counter()  # by host
        self._stand_ins: list[Any] = []
        self._told: set[str] = set()  # the workers' devices
        self._had_workers = True
        self._own_workers: Any = client.nthreads() if videos is None else {}

    def workers(self) -> dict[str, int]:
        """The threads of each worker that may be given tasks now."""
        if self._videos is None:
            return self._own_workers
        present = self._present()
        self._admit({address: threads for address, threads in present.items() if address not in self._fit})
        fit = {address: threads for address, threads in present.items() if self._fit.get(address)}
        if self._had_workers and not fit:
            note("The cluster has no worker for this job. Waiting for one to join.")
        self._had_workers = bool(fit)
        return fit

    def leave_out(self, address: str) -> bool:
        """Give this worker no more tasks. Returns whether there is another."""
        self._fit[address] = False
        return self._videos is not None and bool(self.workers())

    def show_backlog(self, count: int) -> None:
        """Let an adaptive cluster see that so many tasks are waiting, so that it grows.

        A real task is tied to the workers that had been examined when it was sent. So tasks that no worker
        can run stand in. They have the real ones' name, by which the scheduler estimates their duration.
        """
        while len(self._stand_ins) > count:
            self._stand_ins.pop().release()
        if self._videos is not None and (lacking := count - len(self._stand_ins)):
            options: dict[str, Any] = {"key": run_task.__name__, "resources": {"vidcap-backlog": 1}}
            self._stand_ins += self.client.map(int, range(lacking), pure=False, **options)

    def _present(self) -> dict[str, int]:
        with suppress(OSError, TimeoutError):
            if self.client.status == "running":
                present: Any = self.client.nthreads(callback_timeout=_LOST_AFTER_SECONDS)
                return present
        raise ClusterError("the scheduler is gone. What is stored is kept, and the same command continues.")

    def _admit(self, new: dict[str, int]) -> None:
        working, objections = any(self._fit.values()), []
        for address, report in self._examine(new).items():
            problem = objection(self._job, report)
            if problem and address not in self._present():
                continue  # it left meanwhile
            self._fit[address] = problem is None
            if problem:
                objections.append(f"worker {self._name(address)} cannot do this job: {problem}.")
            elif isinstance(report, Report) and report.device and report.device[0] not in self._told:
                where, leaves_a_gpu = report.device
                self._told.add(where)
                (warn if leaves_a_gpu else note)(f"Workers such as {self._name(address)} compute on {where}.")
        if objections and not working:
            raise InputError("\n".join(objections))
        for line in objections:
            warn(f"warning: {line} It gets no work.")

    def _examine(self, new: dict[str, int]) -> dict[str, object]:
        if not new:
            return {}
        first_slots = {}
        for address, threads in new.items():
            host = address.rpartition(":")[0]
            first_slots[address] = self._slots[host]
            self._slots[host] += threads
        options: dict[str, Any] = {"workers": list(new), "on_error": "return"}
        try:
            reports: Any = self.client.run(
                examine, self._job, self._videos, first_slots, **options, callback_timeout=_EXAMINE_SECONDS
            )
        except (OSError, TimeoutError) as error:
            self._present()
            raise ClusterError(f"the workers {', '.join(new)} did not answer: {error!r}") from error
        return reports

    def _name(self, address: str) -> str:
        about: Any = self.client.scheduler_info(n_workers=-1)
        name = about["workers"].get(address, {}).get("name", address)
        return address if name == address else f"{name} at {address}"


@contextmanager
def local_cluster(job: Job) -> Iterator[Cluster]:
    """The work is done in child processes, so one worker of several threads is all that it takes.

    Its parts talk within this process, since any user of the machine could reach a port and run code.
    """
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_CONFIG))
        stack.enter_context(_quiet())
        # Dask always opens a web server. With no routes it answers nothing.
        private = {"protocol": "inproc://", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        worker = private | {"nthreads": job.settings.workers, "memory_limit": 0}
        cluster = SpecCluster(
            {0: {"cls": Worker, "options": worker}},
            {"cls": Scheduler, "options": private},
            silence_logs=False,
        )
        stack.callback(_leave, cluster.close)
        client = Client(cluster, set_as_default=False)
        stack.callback(_leave, client.close)
        stack.callback(end_job, job.id)
        yield Cluster(client, job, None)


@contextmanager
def joined_cluster(scheduler: str | Client, job: Job, videos: list[str]) -> Iterator[Cluster]:
    """`scheduler` is an address, a scheduler file, or a client, which is left open."""
    with ExitStack() as stack:
        if isinstance(client := scheduler, str):
            stack.enter_context(_quiet())
            stack.callback(gc.collect)  # a fetch that was given up on logs a traceback when it is collected
            client = _connect(client)
            stack.callback(_leave, client.close)
        try:
            yield Cluster(client, job, videos)
        finally:
            with suppress(Exception):  # children that this misses end when they have been idle for a while
                if client.status == "running":
                    client.run(end_job, job.id, on_error="ignore", callback_timeout=_GOODBYE_SECONDS)


def _connect(scheduler: str) -> Client:
    is_address = re.fullmatch(r"\w+://.+|[^/]+:\d+", scheduler) and not Path(scheduler).is_file()
    address = scheduler if is_address else _read_address(Path(scheduler))
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot connect to the scheduler at {address}: {error}") from error


def _read_address(file: Path) -> str:
    """A job script may start us a moment before its scheduler has written the file."""
    give_up = time.monotonic() + _CONNECT_SECONDS
    while True:
        try:
            return str(json.loads(file.read_bytes())["address"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            if time.monotonic() > give_up:
                raise InputError(
                    f"--scheduler {file} is neither an address such as tcp://HOST:8786 nor a scheduler file"
                ) from error
            time.sleep(0.2)


def _leave(close: Any) -> None:
    with suppress(Exception):  # a failure to say goodbye must not hide why we are leaving
        close(timeout=_GOODBYE_SECONDS)


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs tracebacks for what we handle and report ourselves."""
    names = "distributed", "distributed.client", "tornado", "tornado.application", "asyncio"
    loggers = list(map(logging.getLogger, names))
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="distributed")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
