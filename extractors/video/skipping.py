"""Decodes only what the wanted frames depend on, in files whose packets can be trusted."""

from collections.abc import Iterator

import av
import numpy as np
from av.error import FFmpegError
from av.video.frame import PictureType
from av.video.stream import VideoStream
from numpy.typing import NDArray

from .opening import Packet
from .packets import Packets
from .reader import Indices


class CannotSkip(Exception):
    """The decoder did not do as the packets promised, so the file must be decoded in order."""


def needed_runs(times: NDArray[np.float64], keys: NDArray[np.bool_], wanted: Indices) -> list[range]:
    """The runs of packets, each from a key frame, that the wanted packets need."""
    key_numbers = np.flatnonzero(keys)
    runs: list[range] = []
    for number in np.sort(wanted).tolist():
        key = int(np.searchsorted(key_numbers, number, side="right")) - 1
        # In an open GOP, frames stored after a key frame but shown before it lean on the GOP before.
        while key > 0 and times[key_numbers[key]] > times[number]:
            key -= 1
        start = int(key_numbers[key])
        while runs and start <= runs[-1].stop:
            start = min(start, runs.pop().start)
        runs.append(range(start, number + 1))
    return runs


def decode_wanted(
    stream: VideoStream, numbered: Iterator[tuple[int, Packet]], packets: Packets, wanted: Indices
) -> Iterator[av.VideoFrame]:
    """Yield the frames of the `wanted` packets, which are listed in the order of showing."""
    is_wanted = np.zeros(len(packets.times), dtype=bool)
    is_wanted[wanted] = True
    done = 0
    try:
        for run in needed_runs(packets.times, packets.keys, wanted):
            for frame in _decode_run(stream, numbered, packets, run, is_wanted):
                if is_wanted[frame.pts]:
                    if done == len(wanted) or frame.pts != wanted[done]:
                        raise CannotSkip
                    done += 1
                    yield frame
    except FFmpegError as error:
        raise CannotSkip from error
    if done < len(wanted):
        raise CannotSkip


def _decode_run(
    stream: VideoStream,
    numbered: Iterator[tuple[int, Packet]],
    packets: Packets,
    run: range,
    is_wanted: NDArray[np.bool_],
) -> Iterator[av.VideoFrame]:
    decoder = stream.codec_context
    # Only in H.264 is a non-reference frame sure to have no dependants: HEVC's higher layers may use one.
    thin = packets.codec == "h264"
    start_seconds = packets.times[run.start]
    owed: set[int] = set()

    def checked(frames: list[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        for frame in frames:
            if frame.pts is None or frame.pts not in run:
                raise CannotSkip
            if packets.times[frame.pts] < start_seconds:
                continue
            # A gradual refresh is flagged as a key frame too, but is no whole picture.
            if frame.is_corrupt or (frame.pts == run.start and frame.pict_type != PictureType.I):
                raise CannotSkip
            owed.discard(frame.pts)
            yield frame

    for number, packet in numbered:
        if number < run.start:
            if packets.keys[number] and packets.codec in ("h264", "hevc"):
                # Its picture is not needed, but it may bring new parameter sets.
                decoder.skip_frame = "ALL"
                decoder.decode(packet)
                decoder.skip_frame = "DEFAULT"
            continue
        if number == run.start and number > 0:
            decoder.flush_buffers()
        optional = thin and not is_wanted[number] and number != run.start
        if thin:
            decoder.skip_frame = "NONREF" if optional else "DEFAULT"
        if not optional and packets.shown[number] and packets.times[number] >= start_seconds:
            owed.add(number)
        yield from checked(decoder.decode(packet))
        if number == run[-1]:
            break
    yield from checked(decoder.decode(None))
    decoder.flush_buffers()
    if owed:
        raise CannotSkip
