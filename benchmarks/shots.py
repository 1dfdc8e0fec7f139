"""Captioning long videos: the cuts and captions of joined clips, the cost, random kills, and two workers.

    python benchmarks/shots.py joins RUN VIDEOS REFERENCES... [--clips 40] [--folder DIR]
    python benchmarks/shots.py cost RUN VIDEO...
    python benchmarks/shots.py kills RUN VIDEOS [--kills 20]
    python benchmarks/shots.py workers RUN VIDEOS

`joins` takes the first clips of the references that VIDEOS holds, and leaves the joined videos in DIR.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

from vidcap.artifacts.stages import Source
from vidcap.extractors.shots import find_shots
from vidcap.extractors.video.decode import open_reader
from vidcap.extractors.video.settings import DecodeSettings, ShotSettings
from vidcap.pipelines import caption, evaluate

BIN, FPS, SIZE = Path(sys.executable).parent, 25, (480, 360)


def join(clips: list[Path], target: Path) -> list[float]:
    """Returns the times at which the clips begin, and the end."""
    counts = []
    with av.open(target, "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options={"preset": "superfast"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        for clip in clips:
            with av.open(clip) as source:
                rate, count = float(source.streams.video[0].guessed_rate), 0
                for index, frame in enumerate(source.decode(video=0)):
                    while count / FPS < (index + 1) / rate:
                        picture = cv2.resize(frame.to_ndarray(format="rgb24"), SIZE)
                        container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
                        count += 1
            counts.append(count)
        container.mux(stream.encode())
    return (np.cumsum([0, *counts]) / FPS).tolist()


def joins(given: argparse.Namespace) -> None:
    paths = {path.stem: path for path in sorted(given.videos.iterdir())}
    known = evaluate(dict.fromkeys(paths, "a clip"), given.references, meteor=False).predictions
    clips = [path for id_, path in paths.items() if id_ in known][: given.clips]
    videos = [given.folder / f"joined-{kind}.{kind}" for kind in ("mp4", "avi")]
    edges, _ = (join(clips, video) for video in videos)

    def cider(captions: dict[str, str]) -> float:
        return 100 * evaluate(captions, given.references, meteor=False).corpus["CIDEr"]

    alone = cider(caption(given.run, clips).captions)
    print(f"{len(clips)} clips, {edges[-1]:.0f} s. Alone: CIDEr-D {alone:.1f}")
    for id_, shots in caption(given.run, videos, shots=True).shots.items():
        starts, ends = np.array([(each.start_seconds, each.end_seconds) for each in shots]).T
        found = sum(np.abs(starts - edge).min() <= 0.2 for edge in edges[1:-1])
        covers = starts[0] == 0 and (starts[1:] == ends[:-1]).all() and abs(ends[-1] - edges[-1]) < 0.05
        longest = [shots[(ends.clip(*span) - starts.clip(*span)).argmax()] for span in pairwise(edges)]
        score = cider({clip.stem: shot.text for clip, shot in zip(clips, longest, strict=True)})
        print(
            f"{id_}: {found}/{len(clips) - 1} joins, {len(shots)} shots, covers {covers}, CIDEr-D {score:.1f}"
        )


def repeat(video: Path, times: int, target: Path) -> Path:
    loop = ["-stream_loop", str(times - 1), "-i", video, "-an", "-c", "copy"]
    subprocess.run(["ffmpeg", "-v", "error", *loop, target], check=True)
    return target


def cost(given: argparse.Namespace) -> None:
    """Plain decoding is PyAV's loop to RGB on one thread. Memory is a loaded captioner's peak."""
    cv2.setNumThreads(1)
    for video in given.videos:
        start = time.process_time()
        with av.open(video) as container:
            container.streams.video[0].thread_count, scaler = 1, av.video.reformatter.VideoReformatter()
            for frame in container.decode(video=0):
                scaler.reformat(frame, format="rgb24", threads=1).to_ndarray()
        middle = time.process_time()
        find_shots(open_reader(Source(str(video)), DecodeSettings()), DecodeSettings(), ShotSettings())
        ratio = (time.process_time() - middle) / (middle - start)
        print(
            f"{video.name}: decoding {middle - start:.1f} s, and finding shots {ratio:.2f} times that",
            flush=True,
        )
        script = (
            "import resource, sys, time; from vidcap.pipelines import load_captioner\n"
            "captioner = load_captioner(sys.argv[1]); start = time.process_time()\n"
            "list(captioner.shots(sys.argv[2]))\n"
            "print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
        )
        with tempfile.TemporaryDirectory() as folder:
            short = Path(folder, f"short{video.suffix}")
            subprocess.run(
                ["ffmpeg", "-v", "error", "-i", video, "-t", "30", "-an", "-c", "copy", short], check=True
            )
            one, ten = (
                np.array(
                    subprocess.check_output([sys.executable, "-c", script, given.run, each]).split(), float
                )
                for each in (short, repeat(short, 10, Path(folder, f"long{video.suffix}")))
            )
        print(
            "  300 s against 30 s: {:.1f} times the time, {:.2f} times the memory".format(*ten / one),
            flush=True,
        )


def kills(given: argparse.Namespace) -> None:
    """Each kill comes a random time after the job has written, or at a random time of its start."""
    draw, command = random.Random(0), [BIN / "vidcap-caption", given.run, given.videos, "--shots", "--to"]
    with tempfile.TemporaryDirectory() as folder:
        whole, broken, start = Path(folder, "whole.jsonl"), Path(folder, "broken.jsonl"), time.monotonic()
        subprocess.run([*command, whole], stderr=subprocess.DEVNULL, check=False)
        pause, landed = (time.monotonic() - start) / given.kills / 2, 0

        def records() -> list[dict]:
            lines = (
                line for file in Path(folder).glob(".broken*/*") for line in file.read_text().splitlines()
            )
            return [json.loads(line[17:]) for line in lines if line.endswith("}")]

        for number in range(given.kills):
            before, process = len(records()), subprocess.Popen([*command, broken], stderr=subprocess.DEVNULL)
            while number % 4 and len(records()) == before and process.poll() is None:
                time.sleep(0.05)
            time.sleep(draw.uniform(0, pause if number % 4 else 8))
            landed += process.poll() is None
            process.kill()
            process.wait()
        subprocess.run([*command, broken], stderr=subprocess.DEVNULL, check=False)
        runs = [
            {
                (each["id"], each["first"] + at)
                for each in map(json.loads, lines)
                for at in range(len(each["shots"]))
            }
            for file in Path(folder).glob(".broken*/*")
            for lines in [[line[17:] for line in file.read_text().splitlines() if line.endswith("}")]]
        ]
        rows = len(whole.read_text().splitlines())
        print(f"{landed} kills, {rows} rows, the same bytes: {whole.read_bytes() == broken.read_bytes()}")
        print(
            f"Shots that were kept and yet captioned again: {sum(map(len, runs)) - len(set().union(*runs))}"
        )


def workers(given: argparse.Namespace) -> None:
    """Whole commands, with one worker and with two of the same scheduler, in turns.

    The work is the same, so more CPU seconds with two are the machine's doing: its cores share something.
    """
    private = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    seconds, tables = {1: 0.0, 2: 0.0}, set()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        file = Path(folder, "scheduler.json")

        def dask(stack: ExitStack, *words: object) -> psutil.Process:
            command = [BIN / "dask", *words, *private, "--scheduler-file", file]
            stack.callback(
                (process := psutil.Popen(command, stderr=subprocess.DEVNULL, cwd=folder)).terminate
            )
            return process

        dask(stack, "scheduler", "--port", "0")
        for number, count in enumerate((1, 2, 2, 1)):
            with ExitStack() as turn:
                started = [dask(turn, "worker", "--nthreads", "1", "--no-nanny") for _ in range(count)]
                time.sleep(5)
                to, start = Path(folder, f"{number}.jsonl"), time.monotonic()
                command = [given.run, given.videos, "--shots", "--scheduler", file, "--to", to]
                subprocess.run([BIN / "vidcap-caption", *command], stderr=subprocess.DEVNULL, check=True)
                seconds[count] += (taken := time.monotonic() - start)
                tables.add(to.read_bytes())
                used = sum(sum(each.cpu_times()[2:4]) for each in started)
                print(f"{count}: {taken:.0f} s, and {used:.0f} CPU seconds in the children", flush=True)
    print(f"{seconds[1] / seconds[2]:.2f}× as fast; the same rows: {len(tables) == 1}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(required=True)
    for measure in (joins, cost, kills, workers):
        part = parts.add_parser(measure.__name__)
        part.set_defaults(measure=measure)
        part.add_argument("run")
        part.add_argument("videos", type=Path, nargs="+" if measure is cost else None)
        if measure is joins:
            part.add_argument("references", type=Path, nargs="+")
            part.add_argument("--clips", type=int, default=40)
            part.add_argument("--folder", type=Path, default=Path())
        if measure is kills:
            part.add_argument("--kills", type=int, default=20)
    given = parser.parse_args()
    given.measure(given)


if __name__ == "__main__":
    main()
