"""A video's sound as mono samples, on the clock of its pictures."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from av.stream import Disposition
from av.video.stream import VideoStream
from numpy.typing import NDArray

from ...artifacts.errors import VideoError
from ...artifacts.stages import Source
from ..video.headers import has_edits_or_tracks, is_animated_webp
from ..video.opening import first_bytes, open_video, read_packets

_GAP_SECONDS = 0.05  # a packet that is so late has a pause before it
_JUMP_SECONDS = 10.0  # and in a broadcast, one so late has a new clock
_LEAD_SECONDS = 1.0  # decoded before a seek's target, since a packet builds on the one before it


def read_sound(start: Source | None, rate: int) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Pieces of the default track in order, each after its first sample's number. Sample 0 is at `start`.

    There are none if the video has no sound.
    """
    if not start or not start.path or Path(start.path).is_dir() or is_animated_webp(first_bytes(start.path)):
        return
    seconds = start.start_seconds or 0.0
    with open_video(start.path) as (container, video):
        origin = _first_shown(container, video)
    with open_video(start.path) as (container, video):
        tracks = sorted(container.streams.audio, key=lambda each: not each.disposition & Disposition.default)
        if not tracks:
            return
        if not (decoder := tracks[0].codec_context):
            raise VideoError("this build of PyAV has no decoder for its sound")
        kind = container.format.name.split(",")[0]
        if seconds > _LEAD_SECONDS and kind in ("mov", "matroska") and not has_edits_or_tracks(start.path):
            with suppress(FFmpegError):  # which only costs time
                container.seek(int((origin + seconds - _LEAD_SECONDS) * av.time_base))
        jump = _JUMP_SECONDS if kind in ("mpegts", "mpeg") else np.inf
        place, shift, form, resampler, packets = None, origin + seconds, None, None, 0
        for packet in (each for each in read_packets(container, []) if each.stream_index == tracks[0].index):
            packets += 1
            with suppress(FFmpegError):  # a broken packet leaves a pause
                for frame in decoder.decode(packet):
                    stamped = round((frame.time - shift) * rate) if frame.time is not None else None
                    if place is None:
                        place = round(-seconds * rate) if stamped is None else stamped
                    elif stamped is not None and not -rate < stamped - place < jump * rate:
                        shift += (stamped - place) / rate  # parts are joined end to end, as the pictures are
                    elif stamped is not None and stamped - place > _GAP_SECONDS * rate:
                        place = stamped
                    if resampler is None or form != (frame.format.name, frame.layout.name, frame.rate):
                        form = frame.format.name, frame.layout.name, frame.rate
                        resampler = av.AudioResampler("fltp", frame.layout, rate)
                    frame.pts = None
                    for piece in resampler.resample(frame):
                        yield place, piece.to_ndarray().mean(0, dtype=np.float32)
                        place += piece.samples
        if packets and place is None:
            raise VideoError("none of its sound can be decoded")


def _first_shown(container: InputContainer, video: VideoStream) -> float:
    """When the first picture shows, on the file's own clock. AVI's stamps only count its packets."""
    if container.format.name != "avi":
        for packet in (each for each in read_packets(container, []) if each.stream_index == video.index):
            with suppress(FFmpegError):
                for frame in video.codec_context.decode(packet):
                    return float(frame.pts * video.time_base) if frame.pts and video.time_base else 0.0
    return float((video.start_time or 0) * (video.time_base or 0))
