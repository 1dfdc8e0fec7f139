"""How torch computes while a model trains."""

import ctypes
import functools
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
import torch.utils.deterministic
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...artifacts.errors import VidcapError

_KEPT_BYTES = 2**30
_LARGEST_BLOCK = 2**25  # that glibc can be told to take from its heap
# On a GPU. The fused kernels sum gradients in any order, and cuDNN's is also compiled for each new shape.
_ORDERED_ATTENTION = [SDPBackend.MATH]
_QUICK_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def trains_faster_in_bfloat16(device: torch.device, cpu_has_it: bool) -> bool:
    if device.type != "cpu":
        return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    # On Arm, torch's fast bfloat16 products depend on how it was built, and the fallback is very slow.
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    try:
        return cpu_has_it and x86 and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    except (AttributeError, RuntimeError):  # it is private, so a release may drop or change it
        return False


@functools.cache
def keep_freed_memory() -> None:
    """Have glibc reuse each step's buffers. It would return them, and fault every page in again."""
    if platform.libc_ver()[0] == "glibc":
        libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
        libc.mallopt(trim_threshold, _KEPT_BYTES)
        libc.mallopt(mmap_threshold, _LARGEST_BLOCK)


@contextmanager
def at_most_threads(cores: int) -> Iterator[None]:
    """torch counts the host's cores, and crawls where a container or a scheduler allows it fewer."""
    before = torch.get_num_threads()
    if before <= cores:
        yield
        return
    torch.set_num_threads(cores)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def memory_errors(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # The CPU's allocator raises a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise VidcapError(f"out of memory. {advice}") from error
        raise


@contextmanager
def repeatable(device: torch.device, deterministic: bool = True) -> Iterator[None]:
    """Sum in a fixed order if `deterministic`. Leave the caller's random numbers and modes as they were."""
    gpus = [device] if device.type == "cuda" else []
    if gpus and deterministic and torch.__version__ < "2.10":  # later ones need none
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    filled = torch.utils.deterministic.fill_uninitialized_memory  # pyright: ignore
    torch.use_deterministic_algorithms(deterministic, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # pyright: ignore
    try:
        with (
            torch.random.fork_rng(gpus),
            torch.cuda.device(device if gpus else -1),  # or parts of torch would also take the first GPU
            sdpa_kernel(_ORDERED_ATTENTION if deterministic else _QUICK_ATTENTION) if gpus else nullcontext(),
            torch.enable_grad(),
        ):
            yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)
        torch.utils.deterministic.fill_uninitialized_memory = filled  # pyright: ignore
