"""The runs that are not finished, each after the one that it starts from: here, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...artifacts.errors import ClusterError, VidcapError
from ...parsing.wording import counted
from ..console import note, warn
from ..runs.folder import RunFolder
from ..training.api import train
from ..workers.resources import usable_cores
from ..workers.settings import JobSettings
from ..workers.source_version import source_version
from ..workers.supervisor import end_job
from .plan import Run
from .worker import LOG, TrainingJob, train_in_child

if TYPE_CHECKING:
    from distributed import Client

# Takes `train`'s arguments. The result is why the run failed, or None.
_Submit = Callable[[dict[str, Any]], Future[str | None]]


def run_missing(
    runs: Sequence[Run],
    shared: dict[str, Any],
    *,
    workers: int | None,
    threads: int | None,
    cluster: "str | Client | None",
) -> dict[Path, str]:
    """`shared` holds the arguments of every run. Returns the causes of failures, by run folder."""
    distinct = {run.out: run for run in reversed(runs)}
    waiting = [run for run in runs if distinct[run.out] is run and not RunFolder(run.out).finished]
    note(
        f"{counted(len(distinct), 'run')}: {len(distinct) - len(waiting):,} finished, {len(waiting):,} to do."
    )
    if not waiting:
        return {}
    workers = min(workers or 1, len(waiting))
    if cluster is None and workers == 1:
        return _Queue(waiting, shared, _train_here, most_at_once=1).run()
    threads = threads or (1 if cluster is not None else max(1, usable_cores() // workers))
    job = TrainingJob(JobSettings(threads=threads), source_version())
    with _on_this_machine(job, workers) if cluster is None else _on_cluster(job, cluster) as submit:
        note(f"Each run's progress is in its folder's {LOG}.")
        return _Queue(waiting, shared, submit, workers if cluster is None else len(waiting)).run()


class _Queue:
    def __init__(
        self, runs: Sequence[Run], shared: dict[str, Any], submit: _Submit, most_at_once: int
    ) -> None:
        self._waiting, self._shared, self._submit, self._most = list(runs), shared, submit, most_at_once
        self._total, self._unfinished = len(runs), {run.out for run in runs}
        self._flying: dict[Future[str | None], Run] = {}
        self._failures: dict[Path, str] = {}

    def run(self) -> dict[Path, str]:
        while self._unfinished:
            for run in [each for each in self._waiting if each.init not in self._unfinished]:
                if len(self._flying) < self._most:
                    self._waiting.remove(run)
                    self._start(run)
            for future in wait(self._flying, return_when=FIRST_COMPLETED).done:
                self._end(self._flying.pop(future), _cause(future))
        return self._failures

    def _start(self, run: Run) -> None:
        if run.init in self._failures:
            self._end(run, "the run that it starts from failed.")
            return
        note(f"Run {self._total - len(self._waiting)} of {self._total}: {run.label}, in {run.out}")
        run.out.mkdir(parents=True, exist_ok=True)
        paths = {"out": str(run.out.absolute()), "init": run.init and str(run.init.absolute())}
        self._flying[self._submit(self._shared | run.arguments | paths)] = run

    def _end(self, run: Run, cause: str | None) -> None:
        self._unfinished.remove(run.out)
        if RunFolder(run.out).finished:
            note(f"Finished: {run.label}. {len(self._unfinished):,} to go.")
        else:
            self._failures[run.out] = cause or f"its worker has a {run.out} of its own, and must share ours."
            warn(f"Failed: {run.label}: {self._failures[run.out]}")


def _cause(future: Future[str | None]) -> str | None:
    try:
        return future.result()
    except CancelledError as error:
        raise ClusterError(
            "the scheduler is gone. Finished runs are kept, and the same command continues."
        ) from error
    except Exception as error:  # a worker without vidcap, or workers that kept dying
        return f"its worker failed: {error!r}"


def _train_here(arguments: dict[str, Any]) -> Future[str | None]:
    future: Future[str | None] = Future()
    try:
        train(**arguments)
        future.set_result(None)
    except VidcapError as error:
        future.set_result(str(error))
    return future


@contextmanager
def _on_this_machine(job: TrainingJob, workers: int) -> Iterator[_Submit]:
    with ThreadPoolExecutor(workers) as pool:
        try:
            yield lambda arguments: pool.submit(train_in_child, job, arguments)
        finally:
            end_job(job.id)


@contextmanager
def _on_cluster(job: TrainingJob, scheduler: "str | Client") -> Iterator[_Submit]:
    from ..workers.clusters import joined_cluster

    with joined_cluster(scheduler, job, []) as cluster:
        if not cluster.client.nthreads():
            note("The cluster has no worker. Waiting for one to join.")
        executor = cluster.client.get_executor(pure=False)
        try:
            yield partial(executor.submit, train_in_child, job)
        finally:
            with suppress(Exception):  # which withdraws the runs that no worker has taken
                executor.shutdown(wait=False)
