"""Runs tasks on a cluster that is started, and Dask imported, only when there is a first one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from ...artifacts.manifests import Outcome
from ...artifacts.own_code import Choice
from ...parsing.wording import counted
from ..console import note
from .tasks import Job, News, Task

if TYPE_CHECKING:
    from distributed import Client

    from .clusters import Cluster


class Runner(ExitStack):
    """A context manager. `scheduler` is an address, a file, a client, or None for this machine."""

    def __init__(self, job: Job, scheduler: "str | Client | None" = None) -> None:
        super().__init__()
        self.job, self._scheduler = job, scheduler
        self._cluster: Cluster | None = None

    @property
    def is_remote(self) -> bool:
        return self._scheduler is not None

    def start(self, backbones: Iterable[Choice], device: str, videos: Iterable[str], tasks: int) -> None:
        """Size the cluster for so many tasks, or check that its workers see those videos."""
        if self._cluster:
            return
        from .clusters import joined_cluster, local_cluster
        from .preflight import sample_paths
        from .resources import announce_device, fit

        if self._scheduler is None:
            fitted = fit(self.job.settings, backbones, device, tasks, self.job.other_megabytes)
            announce_device(device)
            self.job = replace(self.job, settings=fitted)
            note(f"Starting {counted(self.job.settings.workers or 1, 'worker')} on this machine.")
            self._cluster = self.enter_context(local_cluster(self.job))
        else:
            self._cluster = self.enter_context(
                joined_cluster(self._scheduler, self.job, sample_paths(videos))
            )

    def run(
        self, waiting: deque[Task], hear: Callable[[News], None] | None = None
    ) -> Iterator[tuple[Task, Outcome]]:
        from .dispatch import Dispatch

        assert self._cluster is not None
        return iter(Dispatch(self._cluster, self.job, waiting, hear))
