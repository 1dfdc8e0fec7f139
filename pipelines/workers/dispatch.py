"""Keeping a cluster busy with a bounded number of tasks in flight, whatever becomes of its workers."""

import queue
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from distributed import Future, KilledWorker

from ...artifacts.errors import CacheError, InputError
from ...artifacts.manifests import Outcome
from ..console import warn
from .clusters import Cluster
from .supervisor import run_task
from .tasks import Fatal, Job, News, Task

_TASKS_A_THREAD = 2  # one running, and one at hand
_SHOWN_A_THREAD, _MOST_SHOWN = 100, 5000  # of the backlog: enough for an adaptive cluster to multiply
_LOOK_AROUND_SECONDS = 1
# A video can take a whole worker down, as where a queue kills all of a job for its memory. Tasks that were
# lost this often wait until the end, and then get a worker each, so that only the guilty one is lost again.
_SUSPECT_AFTER, _GUILTY_AFTER = 2, 4


@dataclass(eq=False)
class _Flight:
    task: Task
    losses: int = 0
    workers: tuple[str, ...] = ()  # it may go only to those that had been examined when it was sent


def _fetch(future: Future) -> Any:
    """A slow result is waited for, but not one that died with its worker: no task is sent meanwhile."""
    with suppress(TimeoutError):
        return future.result(timeout=_LOOK_AROUND_SECONDS)
    if not future.done():
        raise CancelledError
    return future.result(timeout=30)


class Dispatch:
    """Iterating runs tasks until none is left. The caller may add to `waiting` meanwhile."""

    def __init__(
        self, cluster: Cluster, job: Job, waiting: deque[Task], hear: Callable[[News], None] | None = None
    ) -> None:
        self._cluster, self._job, self._waiting, self._hear = cluster, job, waiting, hear
        self._again: deque[_Flight] = deque()
        self._suspects: deque[_Flight] = deque()
        self._flying: dict[Future, _Flight] = {}
        self._landed: queue.SimpleQueue[Future | News] = queue.SimpleQueue()
        self._workers: dict[str, int] = {}
        self._next_look = 0.0
        self._left_out: dict[str, None] = {}  # the causes, to be told once another worker has done better

    def __iter__(self) -> Iterator[tuple[Task, Outcome]]:
        if self._hear:
            self._cluster.client.subscribe_topic(self._job.id, lambda event: self._landed.put(News(event[1])))
        try:
            while self._waiting or self._again or self._suspects or self._flying:
                if time.monotonic() >= self._next_look:
                    self._look_around()
                self._send()
                while guilty := next((each for each in self._suspects if each.losses >= _GUILTY_AFTER), None):
                    self._suspects.remove(guilty)
                    yield (
                        guilty.task,
                        Outcome("failed", "the Dask worker died each time that it ran", "crash"),
                    )
                try:
                    future = self._landed.get(timeout=_LOOK_AROUND_SECONDS / 4)
                except queue.Empty:
                    continue
                if isinstance(future, News):
                    assert self._hear
                    self._hear(future)
                elif (flight := self._flying.pop(future, None)) and (
                    outcome := self._collect(future, flight)
                ):
                    yield flight.task, outcome
        finally:
            for future in self._flying:
                future.release()
            self._cluster.show_backlog(0)
            if self._hear and self._cluster.client.status == "running":
                self._cluster.client.unsubscribe_topic(self._job.id)

    def _look_around(self) -> None:
        self._workers = self._cluster.workers()
        backlog = len(self._waiting) + len(self._again) + len(self._suspects)
        self._cluster.show_backlog(
            min(backlog, _SHOWN_A_THREAD * max(1, sum(self._workers.values())), _MOST_SHOWN)
        )
        self._next_look = time.monotonic() + _LOOK_AROUND_SECONDS
        for future, flight in list(self._flying.items()):
            if self._workers.keys().isdisjoint(flight.workers):
                del self._flying[future]
                future.release()
                self._lost(flight, flight.losses + 1)

    def _lost(self, flight: _Flight, losses: int) -> None:
        flight.losses = losses
        (self._again if losses < _SUSPECT_AFTER else self._suspects).append(flight)

    def _send(self) -> None:
        window = _TASKS_A_THREAD * sum(self._workers.values())
        while (self._again or self._waiting) and len(self._flying) < window:
            flight = self._again.popleft() if self._again else _Flight(self._waiting.popleft())
            self._submit(flight, tuple(self._workers))
        if self._suspects:
            taken = {address for flight in self._flying.values() for address in flight.workers}
            ready = [flight for flight in self._suspects if flight.losses < _GUILTY_AFTER]
            for address, flight in zip(self._workers.keys() - taken, ready, strict=False):
                self._suspects.remove(flight)
                self._submit(flight, (address,))

    def _submit(self, flight: _Flight, workers: tuple[str, ...]) -> None:
        future = self._cluster.client.submit(run_task, self._job, flight.task, pure=False, workers=workers)
        flight.workers, self._flying[future] = workers, flight
        future.add_done_callback(self._landed.put)

    def _collect(self, future: Future, flight: _Flight) -> Outcome | None:
        """None if the task must run again: it was lost, or its worker cannot load the models."""
        try:
            result = _fetch(future)
        except (KilledWorker, CancelledError, OSError) as error:
            self._lost(flight, max(flight.losses + 1, _SUSPECT_AFTER * isinstance(error, KilledWorker)))
            self._next_look = 0.0
            return None
        finally:
            future.release()  # a result that is held is computed again when its worker dies
        if not isinstance(result, Fatal):
            warn(*(f"warning: a worker is left out, and the others go on: {each}" for each in self._left_out))
            self._left_out.clear()
            return result
        if not result.loading or (result.worker and not self._cluster.leave_out(result.worker)):
            raise (CacheError if result.in_cache else InputError)(result.message)
        if result.worker:
            self._next_look = 0.0
        else:
            self._left_out[result.message] = None
        self._again.append(flight)
        return None
