"""The check that a worker of someone's cluster can do this job, before it is given any of it."""

import asyncio
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...artifacts.cache import MARKER, Cache
from ...artifacts.errors import VidcapError
from ...artifacts.files import temporary_path
from ...extractors.backbones.finding import find_weights
from ...extractors.devices import worker_devices
from ...extractors.video.settings import check_decoder
from ...parsing.dependencies import pipeline_version
from ..extraction.tasks import Job
from .source_version import source_version
from .supervisor import set_first_slot

_MOST_VIDEOS = 256  # every worker looking at every video would flood a network file system


@dataclass(frozen=True)
class Report:
    """What a worker found. The client judges it against what it finds itself."""

    version: str
    unseen: list[str]
    problem: str | None
    token: str | None  # a file that it left in the cache, for the client to find
    pipeline: str | None


def version() -> str:
    return source_version()


def sample_paths(paths: Iterable[str]) -> list[str]:
    """All of a few paths; of many, some from all over, and one from each of many folders."""
    every = sorted(set(paths))
    by_folder = list({os.path.dirname(path): path for path in every}.values())  # noqa: PTH120
    return sorted({path for some in (every, by_folder) for path in some[:: len(some) // _MOST_VIDEOS + 1]})


async def examine(job: Job, videos: list[str], first_slots: dict[str, int], dask_worker: Any) -> Report:
    """Runs in the worker's event loop, which slow files must not hold up."""
    set_first_slot(job.id, first_slots.get(dask_worker.address, 0))
    return await asyncio.to_thread(_examine, job, videos)


def _examine(job: Job, videos: list[str]) -> Report:
    unseen = [path for path in videos if not os.access(path, os.R_OK)]
    problem = token = pipeline = None
    try:
        check_decoder(job.decode)
        worker_devices(job.network.device, 1)
        pipeline = job.parsing and pipeline_version(job.parsing)
        for (name, _), weights in job.weights.items():
            if find_weights(name, Path(weights.path)) != weights:
                problem = f"it has other weights at {weights.path}"
        token = _leave_token(Cache(job.cache))
    except VidcapError as error:
        problem = str(error)
    return Report(version(), unseen, problem, token, pipeline)


def _leave_token(cache: Cache) -> str | None:
    if not os.access(cache.root / MARKER, os.R_OK):
        return None
    with cache.writing(cache.root):
        token = temporary_path(cache.root)
        token.touch()
    return token.name


def objection(job: Job, report: object) -> str | None:
    """Why a worker cannot take part, given its answer to `examine`, or the error that came instead."""
    if not isinstance(report, Report):
        return f"it does not run this version of vidcap, {version()} ({report!r})"
    shares_cache = False
    if report.token:
        token = Path(job.cache, Path(report.token).name)
        shares_cache = token.exists()
        token.unlink(missing_ok=True)
    if report.version != version():
        return f"it runs vidcap {report.version}, and this is {version()}"
    if report.problem:
        return report.problem.rstrip(".")
    if not shares_cache:
        return f"it does not see the cache {job.cache}"
    if unseen := [path for path in report.unseen if os.access(path, os.R_OK)]:
        return f"it does not see the video {unseen[0]}"
    if job.parsing and report.pipeline != (ours := pipeline_version(job.parsing)):
        return f"it has {job.parsing.pipeline} {report.pipeline}, and this machine has {ours}"
    return None
