"""Having a cluster's workers hash the new videos, so that the client need not read them all."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from ...artifacts.manifests import Outcome
from ..console import progress
from ..sources.content import path_hash, stamp
from ..sources.inventory import Inventory
from ..workers.runner import Runner
from ..workers.tasks import Task
from .job import ExtractionJob

_TASKS = 256  # at least, where there are as many files
_MOST_A_TASK = 64


@dataclass(frozen=True)
class _Hashed(Outcome):
    hashes: dict[tuple[str, str], str] = field(default_factory=dict)  # by path and stamp


@dataclass(frozen=True)
class _HashTask(Task):
    paths: list[str]

    def run(self, opened: object, beat: Callable[[], None]) -> Outcome:
        result = _Hashed("ok")
        for path in self.paths:
            beat()
            with suppress(OSError):
                before = stamp(path)
                result.hashes[path, before] = path_hash(path)
        return result


def hash_on_workers(job: ExtractionJob, inventory: Inventory, runner: Runner) -> None:
    """Whatever they fail to read is left to `Inventory.identify`, which finds the cause."""
    if not runner.is_remote or not (paths := list(ids := inventory.unread())):
        return
    size = min(_MOST_A_TASK, len(paths) // _TASKS + 1)
    waiting = deque[Task](_HashTask(paths[at : at + size]) for at in range(0, len(paths), size))
    runner.start(job.backbones, job.device, [each.path for each in inventory.own.values()], len(waiting))
    with progress("Reading", len(paths), "files") as advance:
        for _, outcome in runner.run(waiting):
            if isinstance(outcome, _Hashed):
                inventory.adopt(outcome.hashes, [id_ for path, _ in outcome.hashes for id_ in ids[path]])
                advance(len(outcome.hashes))
