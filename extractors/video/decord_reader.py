"""The decord back end: strictly in order, and refusing whatever it might get wrong.

decord cannot tell a video's true length, and makes up for lost frames by repeating others. So PyAV
lists the packets, and decord must give just that many frames, beginning with the same picture.
"""

import math
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...artifacts.archives import archive_of
from ...artifacts.errors import VideoError
from ...artifacts.stages import Frame, Source
from .headers import has_edits_or_tracks
from .packets import list_packets
from .picture import HDR_TRANSFERS, Painter, resized
from .reader import Indices
from .settings import DecodeSettings
from .timing import cut

# decord's FFmpeg cannot be told which formats to accept, and these first bytes rule out a playlist.
_MAGIC = {
    "mov": (4, (b"ftyp", b"moov", b"mdat", b"free", b"wide", b"skip")),
    "matroska": (0, (b"\x1a\x45\xdf\xa3",)),
    "avi": (0, (b"RIFF",)),
    "flv": (0, (b"FLV\x01",)),
    "asf": (0, (b"\x30\x26\xb2\x75",)),
    "mpeg": (0, (b"\0\0\1\xba",)),
}
_NO_REPEATS = 1e-9  # the share of frames that decord may make up; it takes 0 to mean any number
_MEAN_DIFFERENCE = 4.0  # of 255, between the two libraries' first frames: they interpolate colour differently


class DecordReader:
    damage: str | None = None  # a file known to be damaged is refused
    tone_mapped, harm = False, None  # and so is one that needs tone mapping

    def __init__(self, source: Source, settings: DecodeSettings) -> None:
        self._decord = _load_decord()
        self.name = f"decord {self._decord.__version__}"
        self._path = source.path
        if archive_of(source.path) or has_edits_or_tracks(source.path):
            raise _refusal("it is in an archive, or has several edits or video tracks")
        # Even for a span, only the whole file's count shows that no frame was lost.
        is_span = source != Source(source.path)
        limits = replace(settings, max_seconds=math.inf) if is_span else settings
        packets = list_packets(Source(source.path), limits, may_seek=False)
        painter = Painter(packets.first_frame, packets.pixel_aspect, settings)
        offset, starts = _MAGIC.get(packets.container, (0, ()))
        with Path(source.path).open("rb") as file:
            if not file.read(8).startswith(starts, offset):
                raise _refusal(f"it cannot be trusted with {packets.container} files like this one")
        if packets.damage:
            raise _refusal(packets.damage)
        if settings.tone_map and packets.first_frame.color_trc in HDR_TRANSFERS:
            raise _refusal("it cannot tone-map HDR video")
        if painter.orientation.mirrors:
            raise _refusal("it cannot mirror a picture")
        shown = np.flatnonzero(packets.shown)
        self._count = len(shown)
        self._size = painter.size
        self._first_picture = painter.paint(packets.first_frame)
        self._first, self.timeline = cut(*packets.clock(shown), source, painter.size)

    def frames(self, wanted: Indices) -> Generator[tuple[int, Frame]]:
        decord, remaining = self._decord, set((wanted + self._first).tolist())
        try:
            video = decord.VideoReader(self._path, num_threads=1, fault_tol=_NO_REPEATS)
        except (decord.DECORDError, RuntimeError, AssertionError, UnicodeError) as error:
            raise _refusal("it does not know the codec, or needs a header that the file lacks") from error
        for number in range(self._count):
            # Never skip_frames or an index: both seek, and a seek may land on another frame.
            frame = self._next(video)
            if frame is None:
                raise _refusal(f"it gives {number} of the {self._count} frames")
            if number == 0:
                self._check_first(_pixels(frame))
            if number in remaining:
                yield number - self._first, resized(_pixels(frame), self._size)
        if self._next(video) is not None:
            raise _refusal(f"it gives more than the {self._count} frames that there are")

    def _next(self, video: Any) -> Any:
        decord = self._decord
        try:
            with decord.bridge._BridgeScope("native"):  # the caller's program may have asked for tensors
                return video.next()
        except (StopIteration, decord.DECORDError, decord.DECORDLimitReachedError):
            return None

    def _check_first(self, picture: Frame) -> None:
        difference = np.abs(resized(picture, self._size).astype(np.int16) - self._first_picture)
        if difference.mean() > _MEAN_DIFFERENCE:
            raise _refusal("its first frame is not the one that a player shows")


def _load_decord() -> Any:
    # Only now, after PyAV and OpenCV: decord makes its own old codecs' symbols global.
    import decord  # pyright: ignore[reportMissingImports]

    decord.logging.set_level(decord.logging.QUIET)
    return decord


def _pixels(frame: Any) -> Frame:
    """decord takes the padding of a narrow picture's rows for a fourth channel."""
    height, width, _ = frame.shape
    rows = frame.asnumpy().reshape(height, -1)
    return np.ascontiguousarray(rows[:, : 3 * width]).reshape(height, width, 3)


def _refusal(reason: str) -> VideoError:
    return VideoError(f"decord cannot read it correctly: {reason}. Use --decoder pyav.")
