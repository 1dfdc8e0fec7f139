"""The default back end: PyAV, skipping where that is safe and in order everywhere else."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import chain

import av
import numpy as np
from av.error import FFmpegError

from ...artifacts.errors import VideoError
from ...artifacts.stages import Frame, Source
from .headers import has_edits_or_tracks
from .limits import check_pixels
from .opening import open_video
from .packets import list_packets, numbered_packets
from .picture import Painter
from .reader import CORRUPT, DOUBTFUL, SOUND, Indices, StartAgain
from .settings import DecodeSettings
from .skipping import CannotSkip, decode_wanted
from .timing import cut


class PyavReader:
    name = f"pyav {av.__version__}"
    harm: Indices | None = None
    sketch: tuple[int, int] | None = None  # while it is set, frames may come at this size, which is quicker

    def __init__(self, source: Source, settings: DecodeSettings) -> None:
        self._source, self._settings = source, settings
        self._list(may_seek=not (source.start_seconds and has_edits_or_tracks(source.path)))

    @property
    def tone_mapped(self) -> bool:
        return self._painter.tone_mapped

    def frames(self, wanted: Indices) -> Generator[tuple[int, Frame]]:
        decoded = self._skipping(wanted) if self._packets.skippable else self._in_order(wanted)
        for index, frame in decoded:
            yield index, self._painter.paint(frame, self.sketch)

    def _list(self, *, may_seek: bool) -> None:
        packets = self._packets = list_packets(self._source, self._settings, may_seek=may_seek)
        self._painter = Painter(packets.first_frame, packets.pixel_aspect, self._settings)
        self.damage = packets.damage
        shown = np.flatnonzero(packets.shown)
        self._expect(shown[np.argsort(packets.times[shown], kind="stable")])

    def _expect(self, numbers: Indices) -> None:
        """Take these packets to give the frames, in this order."""
        self._numbers = numbers
        self._first, self.timeline = cut(*self._packets.clock(numbers), self._source, self._painter.size)

    def _skipping(self, wanted: Indices) -> Iterator[tuple[int, av.VideoFrame]]:
        try:
            with open_video(self._source.path) as (container, stream):
                numbered = numbered_packets(container, stream, self._packets)
                frames = decode_wanted(stream, numbered, self._packets, self._numbers[self._first + wanted])
                yield from zip(wanted.tolist(), frames, strict=True)
        except CannotSkip:
            if self._packets.seek_to is not None:
                self._list(may_seek=False)
            self._packets = replace(self._packets, skippable=False)
            raise StartAgain from None

    def _in_order(self, wanted: Indices) -> Iterator[tuple[int, av.VideoFrame]]:
        """Go by the order in which frames leave the decoder, which is right whatever their stamps say."""
        packets, remaining = self._packets, set(wanted.tolist())
        decoded: list[int] = []
        broken: set[int] = set()
        with open_video(self._source.path) as (container, stream):
            flush = (len(packets.times) - 1, None)
            for number, packet in chain(numbered_packets(container, stream, packets), [flush]):
                try:
                    frames = stream.codec_context.decode(packet)
                except FFmpegError:
                    broken.add(number)
                    continue
                for frame in frames:
                    origin = frame.pts if frame.pts is not None and 0 <= frame.pts <= number else number
                    if not packets.shown[origin]:
                        continue
                    check_pixels(frame.width, frame.height, self._settings)
                    if frame.is_corrupt:
                        broken.add(origin)
                        if decoded and origin == len(packets.times) - 1:
                            continue  # cut off, and the last frame is one that sampling always takes
                    index = len(decoded) - self._first
                    decoded.append(origin)
                    if index in remaining:
                        yield index, frame
        if not decoded:
            raise VideoError("none of its frames can be decoded")
        if len(decoded) != len(self._numbers):
            self._expect(np.array(decoded, dtype=np.int64))
            raise StartAgain
        if count := self._count_harmful(broken):
            found = f"{count} of its frames {'is' if count == 1 else 'are'} corrupt"
            self.damage = f"{packets.damage}, and {found}" if packets.damage else found
            self.harm = None if packets.damage else self._locate(broken)

    def _locate(self, broken: set[int]) -> Indices:
        """A broken packet puts in doubt all that follow it, up to the next key frame."""
        numbers = np.arange(len(self._packets.times))
        is_broken = np.isin(numbers, list(broken))
        last_broken, last_key = (
            np.maximum.accumulate(np.where(marks, numbers, -1)) for marks in (is_broken, self._packets.keys)
        )
        harm = np.select([is_broken, last_broken >= last_key.clip(0)], [CORRUPT, DOUBTFUL], SOUND)
        return harm[self._numbers[self._first : self._first + self.timeline.frame_count]]

    def _count_harmful(self, broken: set[int]) -> int:
        """How many broken packets matter: for a span, those from the key frame before it to its end."""
        stop = self._first + self.timeline.frame_count
        used = self._numbers[self._first : stop]
        keys = np.flatnonzero(self._packets.keys[: used.min() + 1])
        low = keys[-1] if self._first and len(keys) else 0
        high = used.max() if stop < len(self._numbers) else len(self._packets.times)
        return sum(1 for number in broken if low <= number <= high and self._packets.shown[number])
