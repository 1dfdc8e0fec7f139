"""What this machine can compute on, found without importing torch."""

import contextlib
import ctypes
import functools
import importlib.util
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from ..artifacts.errors import InputError, require
from .weights.notes import recall, remember

# The driver is asked in a process of its own: once started, CUDA does not survive a fork.
# None of these calls makes a context, so they leave an exclusive GPU free.
_LIST_GPUS = """
import ctypes as c, json, sys
driver, gpus = c.CDLL(sys.argv[1]), []
def number(function, *arguments):
    function(c.byref(value := c.c_int()), *arguments)
    return value.value
error = driver.cuInit(0)
for at in range(0 if error else number(driver.cuDeviceGetCount)):
    gpu, name, uuid = number(driver.cuDeviceGet, at), c.create_string_buffer(256), c.create_string_buffer(16)
    driver.cuDeviceGetName(name, 256, gpu)
    getattr(driver, "cuDeviceGetUuid_v2", driver.cuDeviceGetUuid)(uuid, gpu)
    major, minor, mode = (number(driver.cuDeviceGetAttribute, each, gpu) for each in (75, 76, 20))
    gpus.append([name.value.decode(), uuid.raw.hex(), 10 * major + minor, mode == 2])
print(json.dumps([gpus, number(driver.cuDriverGetVersion) // 1000, error]))
"""
_NO_DEVICE = 100  # the driver's error where it works, and has no GPU to show
_NO_GPU = "no NVIDIA GPU with a working driver is visible"


class Gpu(NamedTuple):
    name: str
    uuid: str
    capability: int  # 86 for 8.6
    prohibited: bool


class Driver(NamedTuple):
    gpus: list[Gpu]  # those in CUDA_VISIBLE_DEVICES
    cuda: int = 0  # the newest major version that it runs
    error: int = _NO_DEVICE


def worker_devices(device: str, workers: int) -> list[str]:
    """Each worker's device. They take turns over the GPUs."""
    require(device != "mps" or _is_apple_silicon(), "--device mps needs a Mac with Apple silicon.")
    numbers = [] if device in ("cpu", "mps") else _chosen_gpus(device)
    if not numbers:
        return ["mps" if device == "mps" else "cpu"] * workers
    return [f"cuda:{numbers[worker % len(numbers)]}" for worker in range(workers)]


def explain_device(device: str) -> tuple[str, bool]:
    """What `device` comes to and why, to follow "on"; and whether it leaves a GPU that is there unused."""
    if device in ("cpu", "mps"):
        return f"{'the CPU' if device == 'cpu' else 'mps'}, as asked", False
    (gpus, _, error), numbers = _ask_driver(), _chosen_gpus(device)
    unused = [] if ":" in device else [at for at in range(len(gpus)) if at not in numbers]
    if numbers:
        used = ", ".join(f"cuda:{at} ({gpus[at].name})" for at in dict.fromkeys(numbers))
        return used + "".join(f", and not on cuda:{at}: {_obstacle(at)}" for at in unused), bool(unused)
    if _is_apple_silicon():
        return "the CPU: Apple's GPU is used only with --device mps", False
    return f"the CPU: {_obstacle(0)}", error != _NO_DEVICE


def gpu_uuid(device: str) -> str | None:
    """Of one of `worker_devices`. Processes that number a GPU differently agree on this."""
    return _ask_driver().gpus[int(device[5:])].uuid if device.startswith("cuda:") else None


def _chosen_gpus(device: str) -> list[int]:
    count, listed = len(_ask_driver().gpus), device.partition(":")[2]
    usable = [at for at in range(count) if not _obstacle(at)]
    asked = [int(each) for each in listed.split(",")] if listed else usable or [0] * (device != "auto")
    for at in (each for each in asked if each not in usable):
        cause = f"the last GPU is cuda:{count - 1}" if at >= count > 0 else _obstacle(at)
        raise InputError(f"--device {device} cannot be used: {cause}. Use --device cpu.")
    return asked


def _obstacle(number: int) -> str | None:
    """Why torch cannot use this GPU."""
    gpus, driver_cuda, error = _ask_driver()
    if not gpus:
        return _NO_GPU + f" (the driver gives CUDA error {error})" * (error not in (0, _NO_DEVICE))
    if (torch_cuda := _torch_cuda_major()) is None:
        return "the installed torch was built without CUDA"
    if torch_cuda > driver_cuda:
        return f"the installed torch needs CUDA {torch_cuda}, and the driver has {driver_cuda}"
    if (gpu := gpus[number]).prohibited:
        return f"the {gpu.name} is in the compute mode Prohibited"
    if (built := _torch_architectures()) and not any(_serves(each, gpu.capability) for each in built):
        return (
            f"the {gpu.name} has compute capability {gpu.capability / 10}, "
            f"and the installed torch was built for {' '.join(built)}"
        )
    return None


def _serves(architecture: str, capability: int) -> bool:
    """Machine code (sm_80) runs on later GPUs of its major version, and PTX (compute_80) on any later."""
    kind, digits, suffix = re.split(r"_(\d+)", architecture)
    if suffix == "a":  # for that one GPU alone
        return int(digits) == capability
    return int(digits) <= capability and (kind == "compute" or int(digits) // 10 == capability // 10)


def _is_apple_silicon() -> bool:
    return sys.platform == "darwin" and platform.machine() == "arm64"


def has_native_bfloat16() -> bool:
    """Whether bfloat16 is known to be fast on this CPU. Emulated, it is several times slower than float32."""
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or ""
    if re.fullmatch(r"SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?", ceiling.upper()):
        return False
    return lists_bfloat16(_cpuinfo())


def is_amd_with_avx512() -> bool:
    return {"AuthenticAMD", "avx512f"} <= set(_cpuinfo().split())


def _cpuinfo() -> str:
    try:
        return Path("/proc/cpuinfo").read_text()
    except OSError:
        return ""  # macOS and Windows, where float32 and torch's own kernels are the safe choice


def lists_bfloat16(cpuinfo: str) -> bool:
    """Whether every core in Linux's list has AVX-512's bfloat16, which oneDNN needs for AMX too.

    Arm's "bf16" does not count: there, some of torch's bfloat16 operations fall to reference code that
    is a hundred times slower, and which ones depends on the version.
    """
    cores = re.findall(r"^flags\s*:(.*)$", cpuinfo, re.MULTILINE)
    return bool(cores) and all("avx512_bf16" in flags.split() for flags in cores)


@functools.cache
def _ask_driver() -> Driver:
    try:
        ctypes.CDLL(library := "libcuda.so.1")
    except OSError:
        return Driver([])
    if not (answer := _answer("-I", "-S", "-c", _LIST_GPUS, library)):
        return Driver([])
    gpus, cuda, error = answer
    return Driver([Gpu(*each) for each in gpus], cuda, error)


@functools.cache
def _torch_architectures() -> list[str]:
    """Only torch knows them, and importing it takes seconds, so its answer, if it gives one, is kept."""
    key = f"architectures {_torch_version_file()} {_torch_version_file().read_text()}"
    if not (known := recall(key)):
        known = _answer("-P", "-c", "import json, torch; print(json.dumps(torch.cuda.get_arch_list()))")
        remember(key, known)
    return known or []


def _answer(*arguments: str) -> Any:
    """The JSON that Python prints with these arguments, or None."""
    with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
        return json.loads(
            subprocess.run([sys.executable, *arguments], capture_output=True, timeout=300).stdout
        )


def _torch_version_file() -> Path:
    spec = importlib.util.find_spec("torch")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).with_name("version.py")


def _torch_cuda_major() -> int | None:
    found = re.search(r"""^cuda\b[^=\n]*= *['"](\d+)""", _torch_version_file().read_text(), re.MULTILINE)
    return int(found[1]) if found else None
