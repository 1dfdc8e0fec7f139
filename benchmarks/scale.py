"""How extraction grows: with the number of videos, on a real scheduler, and with a video's size.

Usage: ``python benchmarks/scale.py [videos] [scheduler] [memory]``; all three by default. Linux only.
"""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from generated import BIN, extraction, write_many, write_repeated, write_video

# The least work that a video can be, so that what grows with their number shows.
TINY = ("--features", "resnet18", "--frames", 1)
CAP_BYTES = 4 * 10**9
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@dataclass
class Cost:
    seconds: float = 0.0
    client_cpu_seconds: float = 0.0
    client_megabytes: float = 0.0  # at its peak
    all_megabytes: float = 0.0  # the peaks of the client and its children, added up


def peak_megabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def measure(command: list[str], status: int = 0, cap: int | None = None) -> Cost:
    def limit() -> None:
        if cap:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    cost, peaks, start = Cost(), {}, time.monotonic()
    client = psutil.Popen(command, preexec_fn=limit, **QUIET)
    while client.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):  # it has just ended
            cost.client_cpu_seconds = sum(client.cpu_times()[:2])
            peaks |= {process.pid: peak_megabytes(process) for process in (client, *client.children())}
        with suppress(psutil.TimeoutExpired):
            client.wait(0.2)
    if client.returncode != status:
        raise SystemExit(f"{' '.join(command)} exited with {client.returncode}")
    return Cost(time.monotonic() - start, cost.client_cpu_seconds, peaks[client.pid], sum(peaks.values()))


def videos(folder: Path) -> None:
    costs = {}
    for count in (1000, 10_000):
        command = extraction(write_many(folder / f"{count}", count), folder / f"cache-{count}", *TINY)
        costs[count] = cost = measure(command)
        print(
            f"{count:,} videos: {cost.seconds / count * 1000:.1f} ms a video, "
            f"client {cost.client_megabytes:.0f} MB, rerun {measure(command).seconds:.2f} s"
        )
    few, many = costs.values()
    print(f"10,000 against 1,000: {many.seconds / few.seconds / 10:.2f}x the time a video, ", end="")
    print(f"{many.client_megabytes / few.client_megabytes:.2f}x the client's memory")


def scheduler(folder: Path) -> None:
    file, loopback = folder / "scheduler.json", ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
    common = ("--scheduler-file", file, "--no-dashboard", *loopback)
    commands = [("scheduler", "--port", "0"), *[("worker", "--nthreads", "1", "--no-nanny")] * 2]
    with ExitStack() as stack:
        started = [psutil.Popen([BIN / "dask", *command, *common], **QUIET) for command in commands]
        for process in started:
            stack.callback(process.kill)
        time.sleep(5)  # the scheduler's own start
        spent = []
        # The difference between two jobs leaves out what it costs to start one.
        for count in (100, 1100):
            job = extraction(write_many(folder / f"{count}", count), folder / f"cache-{count}", *TINY)
            before = sum(started[0].cpu_times()[:2])
            client = measure([*job, "--scheduler", str(file)]).client_cpu_seconds
            spent.append((sum(started[0].cpu_times()[:2]) - before, client))
    for name, few, many in zip(("scheduler", "client"), *spent, strict=True):
        print(
            f"{name}: {many - few:.2f} ms of CPU a task, so at most {1000 / (many - few):.0f} tasks a second"
        )


def memory(folder: Path) -> None:
    clip = write_video(folder / "clip.mp4", 250, 640, 360)
    hour = write_repeated(folder / "hour.mp4", clip, 360)
    large = write_video(folder / "4k.mp4", 100, 3840, 2160)
    cases = [("10 s at 360p", clip, ()), ("1 h at 360p", hour, ()), ("4 s at 4K", large, ())]
    cases.append(("1 h at 360p, --fps 0.25", hour, ("--fps", 0.25)))
    for number, (name, video, more) in enumerate(cases):
        cost = measure(extraction(video, folder / f"cache-{number}", *more), cap=CAP_BYTES)
        print(f"{name}: {cost.seconds:.1f} s, {cost.all_megabytes:.0f} MB in all processes")
    too_long = write_repeated(folder / "long.mp4", write_video(folder / "tiny.mp4", 250, 64, 48), 5 * 360)
    refusals = [("5 h", too_long, ()), ("8K", write_video(folder / "8k.mp4", 2, 7680, 4320), ())]
    for name, video, more in [*refusals, ("tracking 1 h", hour, ("--trajectories",))]:
        print(
            f"refusing {name}: {measure(extraction(video, folder / 'cache', *more), status=1).seconds:.1f} s"
        )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (videos, scheduler, memory)}
    if not set(sys.argv[1:]) <= set(sections):
        raise SystemExit(__doc__)
    for name in sys.argv[1:] or sections:
        with tempfile.TemporaryDirectory() as scratch:
            sections[name](Path(scratch))
