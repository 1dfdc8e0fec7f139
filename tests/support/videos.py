"""Writes small videos for tests, and collects what a decode feeds to a stage."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from support.numbered import draw_frame
from vidcap.artifacts.stages import Source
from vidcap.extractors.video.decode import decode
from vidcap.extractors.video.settings import DecodeSettings

ODD_VIDEOS = Path(__file__).parent.parent / "odd_videos"


def write_video(path, frames, *, fps=25, times=None, codec="libx264", options=None, muxer=None, prepare=None):
    """Encode uint8 RGB frames of even size, `fps` a second or at `times` in seconds. Returns the path.

    `options` go to the encoder and `muxer` to the container; `prepare(stream)` may set anything else.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if options is None:
        options = {"preset": "veryfast", "crf": "18"} if codec == "libx264" else {}
    with av.open(f"file:{path}", "w", container_options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=Fraction(fps).limit_denominator(1001), options=options)
        stream.codec_context.thread_count = 1
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for index, pixels in enumerate(frames):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
                if prepare:
                    prepare(stream)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame = frame.reformat(format=stream.codec_context.pix_fmt or "yuv420p", threads=1)
            frame.pts = index if times is None else round(times[index] * 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered(path, count, *, first=0, size=(64, 48), **keywords):
    """A video whose frames show their own index, which `support.numbered.read_index` reads back."""
    return write_video(path, (draw_frame(first + index, size) for index in range(count)), **keywords)


def plain_frames(path):
    """Every frame from start to end, by PyAV alone: the twin that all shortcuts must equal."""
    with av.open(f"file:{path}") as container:
        container.streams.video[0].codec_context.thread_count = 1
        yield from container.decode(video=0)


def copy_packets(source, target, change=lambda number, packet: packet, *, muxer=None):
    """Put a video's packets in another container. `change` may alter one, or drop it by giving None."""
    with (
        av.open(f"file:{source}") as old,
        av.open(f"file:{target}", "w", container_options=muxer or {}) as new,
    ):
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(packet for packet in old.demux(video=0) if packet.size):
            if (packet := change(number, packet)) is not None:
                packet.stream = stream
                new.mux(packet)
    return target


def set_display_matrix(path, a, b, c, d):
    """Make an MP4 show (x, y) at (ax + cy, bx + dy), by rewriting its track header."""
    raw = bytearray(Path(path).read_bytes())
    struct.pack_into(">5i", raw, raw.rindex(b"tkhd") + 44, *(value << 16 for value in (a, b, 0, c, d)))
    Path(path).write_bytes(raw)
    return path


def collect(path, *span, choose=None, keep=lambda frame: frame, **settings):
    """Decode `path`, or a span of it, into a `Collector`, which gains the result as `.decoded`."""
    stage = Collector(choose, keep) if choose else Collector(keep=keep)
    stage.decoded = decode(Source(str(path), *span), [stage], DecodeSettings(**settings))
    assert stage.indices == stage.wanted
    return stage


class Collector:
    """A stage that keeps `keep(frame)` for the indices that `choose(timeline)` gives; by default, all."""

    def __init__(self, choose=lambda timeline: range(timeline.frame_count), keep=lambda frame: frame):
        self.choose, self.keep, self.passes = choose, keep, 0

    def begin(self, timeline):
        self.passes += 1
        self.timeline, self.indices, self.kept = timeline, [], []
        self.wanted = sorted({int(index) for index in self.choose(timeline)})
        return self.wanted

    def feed(self, index, frame):
        assert frame.shape == (self.timeline.height, self.timeline.width, 3)
        assert frame.dtype == np.uint8 and frame.flags.c_contiguous
        self.indices.append(index)
        self.kept.append(self.keep(frame))
