"""What this machine has to work with, and how many workers it can hold."""

import os
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from pathlib import Path

from ...artifacts.own_code import Choice
from ...extractors.backbones.table import backbone_spec
from ...extractors.devices import explain_device, worker_devices
from ..console import note, warn
from .settings import JobSettings

_MOST_THREADS = 4  # small batches gain little from more
_CUDA_MEGABYTES = 1500  # of main memory, in each GPU's host
_WORKER_MEGABYTES = 700  # torch, the decoder and its frames
_RESERVED_BYTES = 400 << 20  # for the client


def fit(
    settings: JobSettings, backbones: Iterable[Choice], device: str, tasks: int, other_megabytes: int = 0
) -> JobSettings:
    """Fill in `workers` and `threads`. One-thread workers are the fastest use of the cores."""
    if settings.workers is not None:
        return replace(settings, workers=min(settings.workers, tasks), threads=settings.threads or 1)
    cores = usable_cores()
    most = [cores // (settings.threads or 1), tasks]
    each_bytes = worker_memory_bytes(backbones) + other_megabytes * 2**20
    free_bytes = usable_memory_bytes() - _RESERVED_BYTES
    if gpus := set(worker_devices(device, cores)) - {"cpu", "mps"}:  # whose hosts alone hold the networks
        free_bytes -= len(gpus) * (each_bytes + _CUDA_MEGABYTES * 2**20)
        each_bytes = worker_memory_bytes([])
    most.append(free_bytes // each_bytes)
    workers = max(1, min(most))
    fitted = copy(settings)  # `replace` would import pydantic to check our own numbers, before any work
    vars(fitted).update(workers=workers, threads=settings.threads or min(_MOST_THREADS, cores // workers))
    return fitted


def announce_device(asked: str, chosen: str = "cpu") -> None:
    """`chosen` is for work that takes only one of the GPUs that `asked` allows."""
    where, leaves_a_gpu = explain_device(asked if chosen == "cpu" else chosen)
    (warn if leaves_a_gpu else note)(f"Computing on {where}.")


def usable_cores() -> int:
    """Within the affinity mask, a container's quota, and a SLURM allocation that binds no cores."""
    from dask.system import cpu_count

    allocated = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return max(1, min(cpu_count(), int(allocated)) if allocated.isdecimal() else cpu_count())


def usable_memory_bytes() -> int:
    import psutil

    return min([psutil.virtual_memory().available, *cgroup_memory_limits(Path("/"))])


def cgroup_memory_limits(root: Path) -> list[int]:
    """Those of this process's control group and of all above it: SLURM sets the job's, not the step's."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    files = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}  # versions 2 and 1
    limits = []
    for _, controller, group in (line.split(":", 2) for line in lines):
        if controller in files:
            mount, name = files[controller]
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                file = root / "sys/fs/cgroup" / mount / folder / name
                if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdecimal():
                    limits.append(int(text))
    return limits


def worker_memory_bytes(names: Iterable[Choice]) -> int:
    """An estimate of the main memory of a worker that holds these backbones."""
    return (_WORKER_MEGABYTES + sum(backbone_spec(name).memory_megabytes for name in set(names))) * 2**20
