"""Keeping a cluster busy with a bounded number of tasks in flight."""

import queue
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError

from distributed import Future, KilledWorker

from ...artifacts.errors import CacheError, InputError
from ...artifacts.manifests import Outcome
from .clusters import Cluster
from .supervisor import run_task
from .tasks import Fatal, Job, Task

_TASKS_A_THREAD = 2  # one running, and one at hand
_LOOK_AROUND_SECONDS = 1


def dispatch(cluster: Cluster, job: Job, waiting: deque[Task]) -> Iterator[tuple[Task, Outcome]]:
    """Run tasks until none is left. The caller may add to `waiting` meanwhile."""
    flying: dict[Future, tuple[Task, dict[str, int]]] = {}
    landed: queue.SimpleQueue[Future] = queue.SimpleQueue()
    workers: dict[str, int] = {}
    next_look = 0.0
    try:
        while waiting or flying:
            if time.monotonic() >= next_look:
                workers = cluster.workers()
                next_look = time.monotonic() + _LOOK_AROUND_SECONDS
                # A task may go only to workers that had been examined, and all of those may have left.
                for future in [
                    key for key, (_, allowed) in flying.items() if allowed.keys().isdisjoint(workers)
                ]:
                    waiting.appendleft(flying.pop(future)[0])
                    future.release()
            while waiting and len(flying) < _TASKS_A_THREAD * sum(workers.values()):
                task = waiting.popleft()
                future = cluster.client.submit(run_task, job, task, pure=False, workers=list(workers))
                flying[future] = task, workers
                future.add_done_callback(landed.put)
            try:
                future = landed.get(timeout=_LOOK_AROUND_SECONDS / 4)
            except queue.Empty:
                continue
            if future in flying:
                task, _ = flying.pop(future)
                if outcome := _collect(future):
                    yield task, outcome
                else:
                    waiting.appendleft(task)
                    next_look = 0.0
    finally:
        for future in flying:
            future.release()


def _collect(future: Future) -> Outcome | None:
    """None if the result was lost with a worker or the scheduler. That is never the video's fault."""
    try:
        result = future.result(timeout=30)
    except (KilledWorker, CancelledError, OSError):
        return None
    finally:
        future.release()  # a result that is held is computed again when its worker dies
    if isinstance(result, Fatal):
        raise (CacheError if result.in_cache else InputError)(result.message)
    return result
