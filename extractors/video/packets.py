"""Lists a video's packets without decoding them, since the counts in headers cannot be trusted."""

import math
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from av.video.stream import VideoStream
from numpy.typing import NDArray

from ...artifacts.errors import VideoError
from ...artifacts.stages import Source
from .limits import check_pixels, check_seconds
from .opening import Packet, ignore_other_streams, open_video, read_packets
from .settings import DecodeSettings
from .timing import Seconds, one_clock, rising, usual_step
from .truncation import is_cut_short

# Here each packet is one frame, and carries the time at which that frame is shown.
_SKIPPABLE_CONTAINERS = ("mov", "matroska", "flv")
_SKIPPABLE_CODECS = ("h264", "hevc", "vp9", "av1", "prores", "dnxhd", "mjpeg")
_INDEXED_CONTAINERS = ("mov", "matroska")
_BROADCAST_CONTAINERS = ("mpegts", "mpeg")
_ONE_LENGTH_CONTAINERS = ("matroska", "flv")  # these state only the length of their longest stream
_MARGIN_PACKETS = 64  # listed past a span's end: far more than any codec reorders
_DOUBTED_PACKETS = 5000  # listed before a header that says "too long" is believed
_CUT_SHORT = "the file is cut short"


@dataclass(frozen=True)
class Packets:
    """A run of a video's packets, numbered from 0 in file order."""

    times: Seconds  # (packets,), on the file's own clock, with restarts joined
    keys: NDArray[np.bool_]  # (packets,), where decoding can start
    shown: NDArray[np.bool_]  # (packets,), false where an edit hides the frame or its start is lost
    step_seconds: float  # a frame's usual length
    last_seconds: float  # the last frame's length
    first_frame: av.VideoFrame
    pixel_aspect: float
    container: str
    codec: str
    skippable: bool
    damage: str | None
    seek_to: int | None  # in the stream's ticks: how to come to packet 0 again
    origin_seconds: float | None  # when the video's first frame is shown, if that is before packet 0

    def clock(self, numbers: NDArray[np.int64]) -> tuple[Seconds, float]:
        """When the frames of these packets begin, and when the last ends, from the video's start."""
        times = rising(self.times[numbers], self.step_seconds)
        times -= times[0] if self.origin_seconds is None else self.origin_seconds
        return times, float(times[-1]) + self.last_seconds


def list_packets(source: Source, settings: DecodeSettings, *, may_seek: bool) -> Packets:
    """List the packets that `source` needs: for a late span, from a key frame just before it."""
    start = source.start_seconds or 0.0
    until = min(source.end_seconds or math.inf, start + settings.max_seconds + 1)
    if may_seek and start > 0:
        head = _scan(source, settings, 0.0)
        if head.skippable and head.container in _INDEXED_CONTAINERS and start > np.ptp(head.times):
            origin = float(head.times[head.shown].min())
            # Indexes go by decoding time, so a seek may land on a key frame that is shown too late.
            for early_seconds in (0.0, 2.0):
                with suppress(VideoError):
                    run = _scan(source, settings, until, origin, start - early_seconds)
                    if run.skippable and run.times[0] <= origin + start:
                        return run
    return _scan(source, settings, until)


def numbered_packets(
    container: InputContainer, stream: VideoStream, packets: Packets
) -> Iterator[tuple[int, Packet]]:
    """The listed packets again. Each has its number as its pts, which its frame inherits."""
    if packets.container not in _ONE_LENGTH_CONTAINERS:  # as when they were listed
        ignore_other_streams(container, stream)
    if packets.seek_to is not None:
        container.seek(packets.seek_to, stream=stream)
    ours = (packet for packet in read_packets(container, []) if packet.stream_index == stream.index)
    for number, packet in zip(range(len(packets.times)), ours, strict=False):
        packet.pts = packet.dts = number
        yield number, packet


class _Listing:
    """The packets so far, in compact arrays: an hour has 100,000."""

    def __init__(self, stream: VideoStream, container: str) -> None:
        self.tick_seconds = float(stream.time_base or 0)
        self.header_step = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        self._may_jump = container in _BROADCAST_CONTAINERS
        self._rows = array("d")

    def __len__(self) -> int:
        return len(self._rows) // 6

    def add(self, packet: Packet) -> None:
        pts, dts = (math.nan if stamp is None else stamp for stamp in (packet.pts, packet.dts))
        flags = (packet.is_keyframe, packet.is_discard, packet.is_corrupt)
        self._rows.extend((pts, dts, packet.duration or 0, *flags))

    def close(self) -> None:
        """Make the columns from the packets added so far."""
        rows = np.array(self._rows).reshape(-1, 6)
        self.pts, dts, self.lengths = rows[:, :3].T * self.tick_seconds
        self.keys, self.hidden, self.corrupt = rows[:, 3:].T > 0
        # Each part of an edit list begins with hidden packets, whose stamps go back. That is no restart.
        dts = np.full(len(dts), np.nan) if self.hidden.any() and not np.isnan(self.pts).any() else dts
        self.times = one_clock(self.pts, dts, self.header_step, may_jump=self._may_jump)

    def reaches(self, seconds: float, origin: float | None) -> bool:
        self.close()
        times = np.sort(self.times[~self.hidden & np.logical_or.accumulate(self.keys)])
        if len(times) <= _MARGIN_PACKETS:
            return False
        start = times[_MARGIN_PACKETS // 4] if origin is None else origin  # the first few may not decode
        return bool(times[-_MARGIN_PACKETS] - start >= seconds)


def _scan(
    source: Source, settings: DecodeSettings, until: float, origin: float | None = None, start: float = 0.0
) -> Packets:
    """List packets to a little past `until` seconds: from the first or, given the origin, from `start`."""
    with open_video(source.path) as (container, stream):
        kind, decoder = container.format.name.split(",")[0], stream.codec_context
        check_pixels(decoder.width, decoder.height, settings)
        if kind not in _ONE_LENGTH_CONTAINERS:
            ignore_other_streams(container, stream)
        # A broadcast's length is a guess from a clock that may have jumped.
        promised = 0.0 if kind in _BROADCAST_CONTAINERS else _header_seconds(container, stream)
        promised = min(promised, source.end_seconds or math.inf) - (source.start_seconds or 0.0)
        listing = _Listing(stream, kind)
        seek_to = None if origin is None else round((origin + start) / listing.tick_seconds)
        if seek_to is not None:
            try:
                container.seek(seek_to, stream=stream)
            except FFmpegError as error:
                raise VideoError("its index cannot be used") from error

        errors: list[str] = []
        first, whole, next_look, others_end = None, True, 2 * _MARGIN_PACKETS, 0.0
        for packet in read_packets(container, errors):
            if packet.stream_index != stream.index:
                if packet.pts is not None:
                    end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    others_end = max(others_end, end)
                continue
            listing.add(packet)
            if first is None:
                packet.pts = packet.dts = len(listing) - 1
                first = _first_of(stream, packet)
            elif len(listing) >= next_look:
                next_look += max(_MARGIN_PACKETS, next_look // 2)
                whole = not listing.reaches(until, origin)
                if not whole or len(listing) > _DOUBTED_PACKETS:
                    check_seconds(promised, settings)
                if not whole:
                    break
        first = first or _first_of(stream, None)
        if first is None or not len(listing):
            raise VideoError(f"none of its {len(listing)} video packets can be decoded")
        listing.close()

        damage = None
        if errors:
            damage = f"the file cannot be read to its end ({errors[0]})"
        elif whole and (listing.corrupt[-1] or is_cut_short(source.path, kind)):
            damage = _CUT_SHORT
        elif whole and kind in _ONE_LENGTH_CONTAINERS:
            # A download that was given its full size in advance ends in zeros.
            end = max(others_end, listing.times.max() + max(listing.lengths.max(), _longest_gap(listing)))
            damage = _CUT_SHORT if end + 1 < (container.duration or 0) / av.time_base else None
        elif whole and kind == "avi" and len(listing) < len(stream.index_entries):
            damage = "some frames in its index are missing"

        shown = ~listing.hidden
        if whole and listing.corrupt[-1] and shown[:-1].any():
            shown[-1] = False  # half a packet would decode to half a picture
        if not listing.keys[0] and not (first.key_frame and first.pts == 0) and listing.keys.any():
            shown &= np.logical_or.accumulate(listing.keys)
            damage = damage or "it starts between key frames, so its first frames are lost"
        if not shown.any():
            raise VideoError("its edit list hides every frame")

        step = usual_step(np.sort(listing.times), listing.header_step)
        last = int(np.flatnonzero(shown)[listing.times[shown].argmax()])
        codec = decoder.codec.canonical_name
        return Packets(
            times=listing.times,
            keys=listing.keys,
            shown=shown,
            step_seconds=step,
            last_seconds=float(listing.lengths[last]) or step,
            first_frame=first,
            pixel_aspect=float(stream.sample_aspect_ratio or 1),
            container=kind,
            codec=codec,
            skippable=kind in _SKIPPABLE_CONTAINERS
            and codec in _SKIPPABLE_CODECS
            and damage is None
            and not first.interlaced_frame  # each field may have a packet of its own
            and _stamps_name_frames(listing, reordered=decoder.has_b_frames),
            damage=damage,
            seek_to=seek_to,
            origin_seconds=origin,
        )


def _first_of(stream: VideoStream, packet: "Packet | None") -> av.VideoFrame | None:
    try:
        return next(iter(stream.codec_context.decode(packet)), None)
    except FFmpegError:
        return None


def _header_seconds(container: InputContainer, stream: VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return ((container.duration or 0) - max(container.start_time or 0, 0)) / av.time_base


def _longest_gap(listing: _Listing) -> float:
    return float(np.diff(np.sort(listing.times)).max(initial=0))


def _stamps_name_frames(listing: _Listing, *, reordered: bool) -> bool:
    """Whether sorting the packets by timestamp gives the order in which their frames are shown."""
    unique = np.array_equal(listing.pts, listing.times) and len(np.unique(listing.pts)) == len(listing)
    # A file copied out of AVI has B-frames, but its stamps merely count the packets.
    counted = reordered and bool((np.diff(listing.pts) > 0).all())
    return unique and bool(listing.keys[0]) and not counted
