"""Reads one span of a video after another, without going back to the video's start for each.

Most containers cannot be trusted to seek, so the spans take their frames from decodes that stay open.
"""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ...artifacts.stages import Frame, Source
from .reader import Indices, Reader, StartAgain
from .timing import cut


class _Cursor:
    """A decode that only moves forward, and can give only the frames that it was opened for."""

    def __init__(self, reader: Reader, wanted: Indices) -> None:
        self.wanted, self.frames = wanted, reader.frames(wanted)
        self._latest: tuple[int, Frame] = -1, np.empty(0, np.uint8)

    def can_give(self, indices: Indices) -> bool:
        places = np.searchsorted(self.wanted, indices).clip(max=len(self.wanted) - 1)
        return self._latest[0] <= indices[0] and np.array_equal(self.wanted[places], indices)

    def take(self, index: int) -> Frame:
        while self._latest[0] < index:
            self._latest = next(self.frames)
        return self._latest[1]


class Spans:
    """`reader` must have been decoded to its end once, so that its timeline is right."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self._cursors = reader, list[_Cursor]()

    def span(self, start_seconds: float, end_seconds: float) -> "Span":
        return Span(self, start_seconds, end_seconds)

    def expect(self, indices: Indices) -> None:
        """Spare the work on all other frames. Asking for another one later opens a further decode."""
        if len(indices):
            self._cursors.append(_Cursor(self.reader, np.unique(indices)))

    def frames(self, indices: Indices) -> Generator[Frame]:
        if not len(indices):
            return
        if not any(cursor.can_give(indices) for cursor in self._cursors):
            self.expect(np.arange(indices[0], self.reader.timeline.frame_count))
        cursor = next(each for each in self._cursors if each.can_give(indices))
        try:
            yield from map(cursor.take, indices.tolist())
        except StartAgain:
            self._cursors.remove(cursor)
            self.expect(cursor.wanted[cursor.wanted >= indices[0]])
            raise

    def close(self) -> None:
        for cursor in self._cursors:
            cursor.frames.close()


class Span:
    """A `Reader`, with the frames that this span would have if it were opened alone."""

    harm = None

    def __init__(self, spans: Spans, start_seconds: float, end_seconds: float) -> None:
        whole, self._spans = spans.reader.timeline, spans
        self.name, self.damage, self.tone_mapped = (
            spans.reader.name,
            spans.reader.damage,
            spans.reader.tone_mapped,
        )
        part, size = Source("", start_seconds, end_seconds), (whole.width, whole.height)
        self.first, self.timeline = cut(whole.times_seconds, whole.duration_seconds, part, size)
        start = whole.start and Source(
            whole.start.path, (whole.start.start_seconds or 0.0) + float(whole.times_seconds[self.first])
        )
        self.timeline = replace(self.timeline, start=start)

    def frames(self, wanted: Indices) -> Generator[tuple[int, Frame]]:
        yield from zip(wanted.tolist(), self._spans.frames(wanted + self.first), strict=True)
