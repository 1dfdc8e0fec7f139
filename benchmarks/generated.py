"""Generated videos, and the extraction command, for the benchmarks of whole jobs."""

import struct
import sys
from pathlib import Path

import av
import numpy as np

BIN = Path(sys.executable).parent


def write_video(path: Path, frames: int, width: int, height: int, seed: int = 0, fps: int = 25) -> Path:
    """H.264 of coloured blocks that slide sideways."""
    path.parent.mkdir(parents=True, exist_ok=True)
    blocks = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    picture = blocks.repeat(height // 12, 0).repeat(width // 16, 1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = width, height
        for index in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(picture, index, 1), "rgb24")))
        container.mux(stream.encode())
    return path


def write_repeated(path: Path, clip: Path, times: int) -> Path:
    """A long video made of a short one's packets, which spares the encoding."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(clip)) as template, av.open(str(path), "w") as container:
        length = template.streams.video[0].duration
        stream = container.add_stream_from_template(template.streams.video[0])
        for turn in range(times):
            with av.open(str(clip)) as source:
                for packet in source.demux(video=0):
                    if packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + turn * length, packet.dts + turn * length
                        packet.stream = stream
                        container.mux(packet)
    return path


def write_many(folder: Path, count: int) -> Path:
    """Tiny videos that differ in a padding box, so that each has a hash, and a task, of its own."""
    clip = write_video(folder / "0.mp4", 4, 64, 48).read_bytes()
    for number in range(count):
        (folder / f"{number}.mp4").write_bytes(clip + struct.pack(">I4sQ", 16, b"free", number))
    return folder


def extraction(videos: Path, cache: Path, *more: object) -> list[str]:
    return [str(each) for each in (BIN / "vidcap-extract", videos, "--cache", cache, *more)]
