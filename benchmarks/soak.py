"""Kill an extraction at random moments, and check after each that nothing stored is damaged, wrong or lost.

Usage: ``python benchmarks/soak.py [--kills 100] [--seed 0]``. Exits 1 at the first fault.
"""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import psutil
from generated import BIN, extraction, write_video

from vidcap.artifacts import open_features
from vidcap.artifacts.hdf5 import is_intact

VIDEOS = 400
# One frame of a tiny video, so that as much of the time as can be goes to writing.
OPTIONS = ("--features", "resnet18", "--frames", 1, "--workers", 2)
KILLS = ("client", "worker's process", "all at once", "SIGINT", "SIGTERM")


def check(condition: bool, fault: str) -> None:
    if not condition:
        raise SystemExit(f"fault: {fault}")


def artifacts(cache: Path) -> dict[str, int]:
    return {str(path.relative_to(cache)): path.stat().st_ino for path in cache.glob("artifacts/*/*.h5")}


def rows(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return file["features"][()]


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def strike(client: psutil.Popen, kill: str) -> float:
    """Returns the seconds until the client and all its children were gone."""
    children, start = client.children(), time.monotonic()
    if kill in ("SIGINT", "SIGTERM"):
        os.killpg(client.pid, getattr(signal, kill))
    else:
        victims = {"client": [client], "worker's process": children[:1], "all at once": [*children, client]}
        for victim in victims[kill]:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        if kill == "worker's process":  # the run goes on for a moment, and must blame no video
            time.sleep(0.3)
            children, start = client.children(), time.monotonic()
            client.kill()
    while client.poll() is None or any(map(is_alive, children)):
        check(time.monotonic() - start < 20, f"a process outlived a kill of {kill}")
        time.sleep(0.005)
    return time.monotonic() - start


def finish(videos: Path, cache: Path, reference: Path) -> None:
    stored = artifacts(cache)
    result = subprocess.run(extraction(videos, cache, *OPTIONS), capture_output=True, text=True, check=False)
    check(f"{VIDEOS - len(stored)} computed, {len(stored)} already stored" in result.stdout, result.stdout)
    verdict = subprocess.run([BIN / "vidcap-cache", "verify", cache], capture_output=True, check=False)
    check(verdict.returncode == 0, verdict.stdout.decode())
    ours, right = open_features(cache, "resnet18"), open_features(reference, "resnet18")
    check(all(np.array_equal(ours[id_], right[id_]) for id_ in right), "an id has another video's features")


def soak(folder: Path, kills: int, chance: random.Random) -> None:
    videos, reference, cache = folder / "videos", folder / "reference", folder / "cache-0"
    for number in range(VIDEOS):
        write_video(videos / f"{number}.mp4", 4, 64, 48, seed=number)
    subprocess.run(extraction(videos, reference, *OPTIONS), check=True, capture_output=True)
    done: Counter[str] = Counter()
    slowest_stop = 0.0
    while done.total() < kills:
        before, kill = artifacts(cache), chance.choice(KILLS)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        client = psutil.Popen(extraction(videos, cache, *OPTIONS), start_new_session=True, **quiet)
        if chance.random() < 0.25:  # while it hashes, plans or starts
            time.sleep(chance.uniform(0.05, 1.5))
        else:
            while client.poll() is None and len(artifacts(cache)) == len(before):
                time.sleep(0.02)
            time.sleep(chance.uniform(0, 0.3))
        if client.poll() is None:
            seconds = strike(client, kill)
            slowest_stop = max(slowest_stop, seconds * kill.startswith("SIG"))
            done[kill] += 1
        after = artifacts(cache)
        check(before.items() <= after.items(), "an artifact was lost or made again")
        for name in after.keys() - before.keys():
            check(is_intact(cache / name), f"{name} is damaged")
            check(np.array_equal(rows(cache / name), rows(reference / name)), f"{name} holds wrong values")
        if len(after) > 0.8 * VIDEOS or done.total() == kills:
            finish(videos, cache, reference)
            cache = folder / f"cache-{done.total()}"
    print(f"{kills} kills ({', '.join(f'{kill} {count}' for kill, count in done.items())})")
    print(f"kills that caught a file half written: {len(list(folder.rglob('.*.tmp')))}")
    print("damaged, wrong, lost or recomputed artifacts: none")
    print(f"slowest stop after SIGINT or SIGTERM, children included: {slowest_stop:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore it
    with tempfile.TemporaryDirectory() as scratch:
        soak(Path(scratch), arguments.kills, random.Random(arguments.seed))
