"""Time the sampling of 25 frames a video, against the loops that people write with OpenCV and decord.

Usage: ``python benchmarks/decoding.py FOLDER [--every N]``. Times are CPU time with one decoding
thread, as in a worker, and the readers take turns on each video so that all meet the same machine.
"""

import argparse
import time
from collections.abc import Callable
from importlib.util import find_spec

import cv2
import numpy as np

from vidcap.extractors import read_frames
from vidcap.pipelines.sources.discovery import find_videos

FRAMES = 25


def with_opencv(path: str) -> object:
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    total = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    wanted = set(np.linspace(0, total - 1, FRAMES).round().astype(int).tolist())
    grabbed = (index for index in range(total) if capture.grab() and index in wanted)
    return [cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB) for _ in grabbed]


def with_decord(path: str) -> object:
    import decord

    video = decord.VideoReader(path, num_threads=1)
    return video.get_batch(np.linspace(0, len(video) - 1, FRAMES).round().astype(int)).asnumpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth video")
    arguments = parser.parse_args()
    paths = [video.source.path for video in find_videos([arguments.folder]).videos][:: arguments.every]
    cv2.setNumThreads(1)
    readers: dict[str, Callable[[str], object]] = {
        "OpenCV, grab and retrieve": with_opencv,
        "vidcap, with pixel aspect": lambda path: read_frames(path, FRAMES),
    }
    if find_spec("decord"):
        readers["decord, get_batch (wrong frames in AVI)"] = with_decord
    for read in readers.values():
        read(paths[0])
    seconds = dict.fromkeys(readers, 0.0)
    for path in paths:
        for name, read in readers.items():
            start = time.process_time()
            read(path)
            seconds[name] += time.process_time() - start
    baseline = next(iter(seconds.values()))
    print(f"{len(paths)} videos, {FRAMES} frames each")
    for name, total in seconds.items():
        print(f"{name:42}{1000 * total / len(paths):8.1f} ms a video{baseline / total:7.2f}x")


if __name__ == "__main__":
    main()
