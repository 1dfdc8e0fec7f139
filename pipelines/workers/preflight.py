"""The check that a worker of someone's cluster can do this job, before it is given any of it."""

import asyncio
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...artifacts.errors import VidcapError
from .source_version import source_version
from .supervisor import set_first_slot
from .tasks import Job

_MOST_VIDEOS = 256  # every worker looking at every video would flood a network file system


@dataclass(frozen=True)
class Report:
    """What a worker found. The client judges it against what it finds itself."""

    version: str
    unseen: list[str]
    problem: str | None
    probed: Any
    device: tuple[str, bool] | None = None


def sample_paths(paths: Iterable[str]) -> list[str]:
    """All of a few paths; of many, some from all over, and one from each of many folders."""
    every = sorted(set(paths))
    by_folder = list({os.path.dirname(path): path for path in every}.values())  # noqa: PTH120
    return sorted({path for some in (every, by_folder) for path in some[:: len(some) // _MOST_VIDEOS + 1]})


async def examine(job: Job, videos: list[str], first_slots: dict[str, int], dask_worker: Any) -> Report:
    """Runs in the worker's event loop, which slow files must not hold up."""
    set_first_slot(dask_worker.address, job.id, first_slots.get(dask_worker.address, 0))
    return await asyncio.to_thread(_examine, job, videos)


def _examine(job: Job, videos: list[str]) -> Report:
    unseen = [path for path in videos if not os.access(path, os.R_OK)]
    try:
        return Report(source_version(), unseen, None, job.probe(), job.explain_device())
    except VidcapError as error:
        return Report(source_version(), unseen, str(error).rstrip("."), None)


def objection(job: Job, report: object) -> str | None:
    """Why a worker cannot take part, given its answer to `examine`, or the error that came instead."""
    if not isinstance(report, Report):
        return f"it does not run this version of vidcap, {source_version()} ({report!r})"
    problem = report.problem or job.objection(report.probed)
    if report.version != source_version():
        return f"it runs vidcap {report.version}, and this is {source_version()}"
    unseen = next((path for path in report.unseen if os.access(path, os.R_OK)), None)
    return problem or (unseen and f"it does not see the video {unseen}")
