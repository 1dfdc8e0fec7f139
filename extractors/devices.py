"""What this machine can compute on, found without importing torch."""

import ctypes
import functools
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

from ..artifacts.errors import require

# The driver is asked in a process of its own: once started, CUDA does not survive a fork.
_COUNT_GPUS = """
import ctypes, sys
driver, count, version = ctypes.CDLL(sys.argv[1]), ctypes.c_int(), ctypes.c_int()
failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
driver.cuDriverGetVersion(ctypes.byref(version))
print(0 if failed else count.value, version.value // 1000)
"""


def worker_devices(device: str, workers: int) -> list[str]:
    """Each worker's device. They take turns over the GPUs, so several share each and keep it fed."""
    if device == "cpu":
        return ["cpu"] * workers
    count, obstacle = usable_gpus()
    if device == "auto" and count == 0:
        return ["cpu"] * workers
    require(count > 0, f"--device {device} cannot be used: {obstacle}. Use --device cpu.")
    listed = device.partition(":")[2]
    numbers = [int(number) for number in listed.split(",")] if listed else list(range(count))
    require(max(numbers) < count, f"--device {device} cannot be used: the last GPU is cuda:{count - 1}.")
    return [f"cuda:{numbers[worker % len(numbers)]}" for worker in range(workers)]


def usable_gpus() -> tuple[int, str]:
    """How many GPUs torch could use, of those in CUDA_VISIBLE_DEVICES; and if none, why."""
    count, driver_major = _ask_driver()
    if count == 0:
        return 0, "no NVIDIA GPU with a working driver is visible"
    torch_major = _torch_cuda_major()
    if torch_major is None:
        return 0, "the installed torch was built without CUDA"
    if torch_major > driver_major:
        return 0, f"the installed torch needs CUDA {torch_major}, and the driver has {driver_major}"
    return count, ""


def has_native_bfloat16() -> bool:
    """Whether bfloat16 is known to be fast on this CPU. Emulated, it is several times slower than float32."""
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or ""
    if re.fullmatch(r"SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?", ceiling.upper()):
        return False
    try:
        return lists_bfloat16(Path("/proc/cpuinfo").read_text())
    except OSError:
        return False  # macOS and Windows, where float32 is the safe choice


def lists_bfloat16(cpuinfo: str) -> bool:
    """Whether every core in Linux's list has AVX-512's bfloat16, which oneDNN needs for AMX too.

    Arm's "bf16" does not count: there, some of torch's bfloat16 operations fall to reference code that
    is a hundred times slower, and which ones depends on the version.
    """
    cores = re.findall(r"^flags\s*:(.*)$", cpuinfo, re.MULTILINE)
    return bool(cores) and all("avx512_bf16" in flags.split() for flags in cores)


@functools.cache
def _ask_driver() -> tuple[int, int]:
    """The number of GPUs, and the newest major version of CUDA that the driver runs."""
    library = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
    try:
        ctypes.CDLL(library)
        command = [sys.executable, "-I", "-S", "-c", _COUNT_GPUS, library]
        count, major = subprocess.run(command, capture_output=True, check=True, timeout=60).stdout.split()
    except (OSError, ValueError, subprocess.SubprocessError):
        return 0, 0
    return int(count), int(major)


def _torch_cuda_major() -> int | None:
    spec = importlib.util.find_spec("torch")
    assert spec is not None and spec.origin is not None
    text = Path(spec.origin).with_name("version.py").read_text()
    found = re.search(r"""^cuda\b[^=\n]*= *['"](\d+)""", text, re.MULTILINE)
    return int(found[1]) if found else None
