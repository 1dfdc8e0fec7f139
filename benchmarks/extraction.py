"""Time `vidcap-extract` as a whole process against baselines/plain_features.py, and compare their features.

Usage: ``python benchmarks/extraction.py FOLDER [--every N] [--runs auto int8 ...] [--avx2]``, on a quiet
machine. Each run starts from an empty cache, with the weights on disk and the kernels compiled.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import av
import numpy as np

from vidcap.artifacts import open_features
from vidcap.extractors.devices import has_native_bfloat16
from vidcap.pipelines.sources.discovery import find_videos

RUNS = {
    "fp32": ["--precision", "fp32"],
    "auto": [],
    "int8": ["--precision", "int8"],
    "one-worker": ["--workers", "1"],
    "two-workers": ["--workers", "2"],
}
# What a processor without AVX-512, bfloat16 and VNNI would run, for the baseline too.
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}

Features = Mapping[str, np.ndarray]


def seconds(*command: object) -> float:
    start = time.perf_counter()
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


def has_square_pixels(path: str) -> bool:
    with av.open(path) as container:
        return container.streams.video[0].sample_aspect_ratio in (None, 0, 1)


def cosines(ours: Features, theirs: Features) -> str:
    if not theirs:
        return "-"
    a, b = (np.concatenate([side[name] for name in theirs]).astype(np.float64) for side in (ours, theirs))
    values = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return f"{values.mean():.5f} / {values.min():.5f}"


def row(*cells: str) -> None:
    print(f"{cells[0]:<14}" + "".join(f"{cell:>22}" for cell in cells[1:]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of videos with different file names")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth video")
    parser.add_argument("--backbone", choices=("resnet50", "resnet18"), default="resnet50")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=["fp32", "auto", "int8", "one-worker"])
    parser.add_argument("--avx2", action="store_true", help="imitate a processor with nothing beyond AVX2")
    arguments = parser.parse_args()
    paths = [video.source.path for video in find_videos([arguments.folder]).videos][:: arguments.every]
    os.environ.pop("OMP_NUM_THREADS", None)  # it would hold back the baseline alone
    os.environ.update(AVX2 if arguments.avx2 else {})
    extract = [Path(sys.executable).with_name("vidcap-extract"), "--features", arguments.backbone]
    plain = [sys.executable, Path(__file__).parent / "baselines" / "plain_features.py"]
    square = [Path(path).stem for path in paths if has_square_pixels(path)]
    print(f"{len(paths)} videos, {len(square)} with square pixels; native bfloat16: {has_native_bfloat16()}")
    print("Cosines are mean / least over frames; those to the baseline, on square pixels only.")

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        seconds(*extract, "--precision", "fp32", "--frames", 1, "--cache", scratch / "warm", "--", paths[0])
        baseline = seconds(*plain, f"{arguments.backbone}.a1_in1k", scratch / "plain", *paths)
        expected = {stem: np.load(scratch / "plain" / f"{stem}.npy") for stem in square}
        row("run", "seconds", "times as fast", "rerun, seconds", "cosine to baseline", "cosine to fp32")
        row("baseline", f"{baseline:.1f}", "1.00")
        exact: Features = {}
        for run in (run for run in RUNS if run in arguments.runs):
            command = [*extract, *RUNS[run], "--cache", scratch / run, "--", *paths]
            first, again = seconds(*command), seconds(*command)
            features = open_features(scratch / run, arguments.backbone)
            timings = f"{first:.1f}", f"{baseline / first:.2f}", f"{again:.2f}"
            row(run, *timings, cosines(features, expected), cosines(features, exact))
            exact = features if run == "fp32" else exact


if __name__ == "__main__":
    main()
