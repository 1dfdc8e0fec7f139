"""Writes small videos for tests, and collects what a decode feeds to a stage."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from support.numbered import draw_frame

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
                stream.height, stream.width = pixels.shape[:2]
                if prepare:
                    prepare(stream)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame = frame.reformat(format=stream.pix_fmt or "yuv420p", threads=1)
            frame.pts = index if times is None else round(times[index] * 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered(path, count, *, first=0, size=(64, 48), **keywords):
    """A video whose frames show their own index, which `support.numbered.read_index` reads back."""
    return write_video(path, (draw_frame(first + index, size) for index in range(count)), **keywords)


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
