"""Speed, size and memory of the trajectory stages, on one core, in CPU time.

Usage: ``python benchmarks/trajectories.py FOLDER... [--sections NAME...] [--clips N] [--frames N]``

  tracking  `track` and `cluster` against baselines/plain_tracker.py, on decoded frames of 320×240
  stage     decoding, tracking, clustering and ResNet-50 TDD, against the same with a map for every frame
  size      the bytes of the three artifacts, with ResNet-50
  length    time and peak memory of the stage on a 100-second clip against a ten-second one

To imitate a processor without AVX-512, set NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma and
ONEDNN_MAX_CPU_ISA=AVX2.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import psutil
from baselines import plain_tracker

from vidcap.artifacts.hdf5 import write_record
from vidcap.artifacts.records import Candidates, Clusters, Tracks
from vidcap.artifacts.stages import Frame, Source
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.loading import load_backbone
from vidcap.extractors.backbones.settings import NetworkSettings
from vidcap.extractors.video.decode import decode
from vidcap.extractors.video.settings import DecodeSettings
from vidcap.trajectories import ClusterSettings, TrackSettings, cluster, track
from vidcap.trajectories.clustering import find_clusters
from vidcap.trajectories.settings import TddSettings
from vidcap.trajectories.tdd import TddStage
from vidcap.trajectories.tracker import TrackStage


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def spread(paths: Sequence[Path], count: int) -> list[Path]:
    return [paths[index] for index in sorted({int((n + 0.5) * len(paths) / count) for n in range(count)})]


def small_frames(path: Path, count: int) -> list[Frame]:
    with av.open(path) as container:
        frames = islice(container.decode(video=0), count)
        return [
            frame.to_ndarray(width=320, height=240, format="rgb24", interpolation="AREA") for frame in frames
        ]


def compile_loops() -> None:
    cv2.setNumThreads(1)
    texture = np.random.default_rng(0).integers(0, 256, (12, 12, 1), np.uint8).repeat(4, 0).repeat(4, 1)
    frames = np.zeros((18, 96, 128, 3), np.uint8)
    for index, frame in enumerate(frames):
        frame[24:72, 2 * index : 2 * index + 48] = texture
    cluster(track(frames))


@cache
def resnet50() -> Any:
    backbone = load_backbone("resnet50", find_weights("resnet50"), NetworkSettings(), device="cpu", threads=1)
    backbone.maps([np.zeros((240, 320, 3), np.uint8)] * 3)
    return backbone


def follow(path: Path) -> tuple[Tracks, Clusters]:
    stage = TrackStage(TrackSettings())
    decode(Source(str(path)), [stage], DecodeSettings())
    tracks = stage.finish()
    return tracks, find_clusters(tracks, ClusterSettings())


def pool(path: Path, tracks: Tracks, clusters: Clusters, settings: TddSettings) -> Candidates:
    stage = TddStage(tracks, clusters, resnet50().maps, settings)
    decode(Source(str(path)), [stage], DecodeSettings())
    return stage.finish()


def stored_bytes(records: Sequence[object]) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.h5") for number in range(len(records))]
        for file, record in zip(files, records, strict=True):
            write_record(file, record, {})
        return [file.stat().st_size for file in files]


def tracking(paths: Sequence[Path], options: argparse.Namespace) -> None:
    rows = []
    for path in spread(paths, options.clips or 20):
        frames = small_frames(path, options.frames)
        tracks, ours = timed(track, frames)
        rows.append((len(frames), timed(plain_tracker.track, frames)[1], ours, timed(cluster, tracks)[1]))
    count, plain, ours, clustering = np.sum(rows, axis=0)
    print(f"tracking: {len(rows)} clips, {count:.0f} frames of 320×240")
    print(f"  plain {count / plain:.0f} frames/s, ours {count / ours:.0f}: {plain / ours:.2f}× (target 4)")
    print(f"  on the least favourable clip {min(row[1] / row[2] for row in rows):.2f}×")
    print(f"  clustering takes {clustering / ours:.2f} of the tracking time (target below 1)")


def stage(paths: Sequence[Path], options: argparse.Namespace) -> None:
    precision, rows = resnet50().provenance["precision"], []
    for path in spread(paths, options.clips or 5):
        found, first = timed(follow, path)
        second = [timed(pool, path, *found, each)[1] for each in (TddSettings(), TddSettings(frame_step=1))]
        rows.append((found[0].frame_count, first, *second))
    count, first, default, every = np.sum(rows, axis=0)
    print(f"stage: {len(rows)} whole clips, {count:.0f} frames, ResNet-50 in {precision}")
    print(f"  seconds: first pass {first:.1f}, second pass {default:.1f}, with every map {every:.1f}")
    print(
        f"  {count / (first + default):.0f} frames/s: {(first + every) / (first + default):.2f}× (target 3)"
    )


def size(paths: Sequence[Path], options: argparse.Namespace) -> None:
    rows = []
    for path in spread(paths, options.clips or 12):
        found = follow(path)
        rows.append(stored_bytes([*found, pool(path, *found, TddSettings())]))
    megabytes = np.array(rows) / 1e6
    print(f"size: {len(rows)} whole clips, ResNet-50")
    print("  mean MB: tracks {:.2f}, clusters {:.2f}, TDD {:.2f}".format(*megabytes.mean(axis=0)))
    print(
        f"  together {megabytes.sum(axis=1).mean():.2f} (target 5), at most {megabytes.sum(axis=1).max():.2f}"
    )


def measure_alone(path: Path) -> tuple[int, float, float, float]:
    """In a new process: tracks, seconds, peak MB before the network is loaded, and peak MB in all."""
    compile_loops()
    process, samples = psutil.Process(), []

    # The system's own record of the peak can be inherited from the parent.
    def watch() -> None:
        while True:
            samples.append(process.memory_info().rss / 1e6)
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    found, first = timed(follow, path)
    peak = max(samples)
    resnet50()
    _, second = timed(lambda: stored_bytes([*found, pool(path, *found, TddSettings())]))
    return len(found[0].points), first + second, peak, max(samples)


def length(paths: Sequence[Path], options: argparse.Namespace) -> None:
    frames = [frame for path in spread(paths, 5) for frame in small_frames(path, 50)]
    rows = []
    print("length: two seconds each of five clips, repeated, at 25 frames/s and 320×240")
    with tempfile.TemporaryDirectory() as folder:
        for seconds in (10, 100):
            path = Path(folder, f"{seconds}.mp4")
            with av.open(path, "w") as container:
                stream = container.add_stream("libx264", 25, {"preset": "ultrafast"}, width=320, height=240)
                for frame in islice(cycle(frames), 25 * seconds):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
                container.mux(stream.encode())
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                rows.append(fresh.submit(measure_alone, path).result())
            print(
                "  {} s: {} tracks, {:.1f} s, {:.0f} MB without the network, {:.0f} MB".format(
                    seconds, *rows[-1]
                )
            )
    _, *ratios = np.divide(rows[1], rows[0])
    print("  time {:.1f}× (target 12); memory {:.2f}× and {:.2f}× (target 2)".format(*ratios))


SECTIONS = {section.__name__: section for section in (tracking, stage, size, length)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="holding .avi or .mp4 clips")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--clips", type=int, help="by default 20 for tracking, 5 for stage and 12 for size")
    parser.add_argument("--frames", type=int, default=100, help="of each clip, for tracking")
    options = parser.parse_args()
    paths = sorted(
        path for each in options.folders for path in each.rglob("*") if path.suffix in (".avi", ".mp4")
    )
    if not paths:
        parser.error("no .avi or .mp4 clips there")
    compile_loops()
    for name in options.sections:
        SECTIONS[name](paths, options)


if __name__ == "__main__":
    main()
