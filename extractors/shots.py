"""Divides a video into shots: at the cuts that PySceneDetect finds, at blank stretches, and at lost ones."""

import bisect
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Literal, NamedTuple

import cv2
import numpy as np
from scenedetect import AdaptiveDetector, ContentDetector, FrameTimecode

from ..artifacts.stages import Frame, Timeline
from .video.decode import decode
from .video.pyav_reader import PyavReader
from .video.reader import CORRUPT, DOUBTFUL, SOUND, Reader
from .video.settings import DecodeSettings, ShotSettings
from .video.spans import Spans
from .video.timing import usual_step

_THUMBNAIL = (64, 36)  # the detectors compare means over all pixels, which so few give well enough
_BLANK_DEVIATION = 3.0  # of 255, among a frame's pixels
_LOST_SECONDS = 0.5  # with no frame for so long, in a damaged video

Condition = Literal["ok", "damaged", "blank", "undecodable"]


class FoundShot(NamedTuple):
    start_seconds: float
    end_seconds: float
    condition: Condition

    @property
    def can_be_captioned(self) -> bool:
        return self.condition in ("ok", "damaged")


class _CutStage:
    """A `VideoStage` that sees every frame, and keeps two numbers of each."""

    def __init__(self, settings: ShotSettings) -> None:
        self._settings = settings

    def begin(self, timeline: Timeline) -> Sequence[int]:
        kind = AdaptiveDetector if self._settings.detector == "adaptive" else ContentDetector
        self._detector = kind(*filter(None, [self._settings.threshold]), min_scene_len=0)
        self.cuts: list[int] = []  # each shot's first frame
        self.blank, self.changes = np.zeros(timeline.frame_count, bool), np.zeros(timeline.frame_count)
        return range(timeline.frame_count)

    def feed(self, index: int, frame: Frame) -> None:
        small = cv2.cvtColor(cv2.resize(frame, _THUMBNAIL), cv2.COLOR_RGB2BGR)
        # The detector is only told to count frames, so any rate will do.
        self.cuts += (
            each.frame_num for each in self._detector.process_frame(FrameTimecode(index, 25.0), small)
        )
        self.blank[index] = cv2.meanStdDev(small)[1].max() < _BLANK_DEVIATION
        self.changes[index] = cv2.norm(small, self._previous, cv2.NORM_L1) if index else 0
        self._previous = small


@contextmanager
def _sketching(reader: Reader) -> Iterator[None]:
    if isinstance(reader, PyavReader):
        reader.sketch = _THUMBNAIL
    yield
    if isinstance(reader, PyavReader):
        reader.sketch = None


def find_shots(
    reader: Reader, decoding: DecodeSettings, settings: ShotSettings, beat: Callable[[], None] = lambda: None
) -> list[FoundShot]:
    """Shots that cover the video with no gap or overlap, from one decode. Raises `VideoError`."""
    with _sketching(reader):
        timeline = decode(lambda _: reader, [stage := _CutStage(settings)], decoding, beat).timeline
    times, end = timeline.times_seconds, timeline.duration_seconds
    lost = _lost(timeline) if reader.damage else []
    # A fade through black is no cut to the detectors.
    cuts = {*stage.cuts, *(np.flatnonzero(np.diff(stage.blank)) + 1).tolist()}
    clearest_first = times[sorted(cuts, key=lambda index: (-stage.changes[index], index))].tolist()
    edges = _joined(sorted({0.0, end, *(each for gap in lost for each in gap)}), clearest_first, settings)
    if (harm := reader.harm) is None or not (lost or harm.any()):  # so any damage may lie anywhere
        harm = np.full(len(times), DOUBTFUL if reader.damage else SOUND)

    def condition(start: float, stop: float) -> Condition:
        span = Spans(reader).span(start, stop)
        frames = slice(span.first, span.first + span.timeline.frame_count)
        if (harm[frames] == CORRUPT).mean() > 0.5:
            return "undecodable"
        return "blank" if stage.blank[frames].mean() > 0.5 else "damaged" if harm[frames].any() else "ok"

    shots = []
    for start, stop in pairwise(edges):
        if (start, stop) in lost:
            shots.append(FoundShot(start, stop, "undecodable"))
        else:
            parts = max(1, math.ceil((stop - start) / settings.max_seconds - 1e-9))
            moments = np.linspace(start, stop, parts + 1).tolist()
            shots += (FoundShot(*each, condition(*each)) for each in pairwise(moments))
    return shots


def _lost(timeline: Timeline) -> list[tuple[float, float]]:
    """The stretches whose frames are missing."""
    times = timeline.times_seconds
    step = usual_step(times, timeline.duration_seconds)
    before = np.flatnonzero(np.diff(times) > max(_LOST_SECONDS, 4 * step) + step)
    return [(float(times[index]) + step, float(times[index + 1])) for index in before]


def _joined(edges: list[float], cuts: Iterable[float], settings: ShotSettings) -> list[float]:
    """Add to `edges` each cut that leaves no shot too short. So of two close cuts, the first given stays."""
    for moment in cuts:
        place = bisect.bisect(edges, moment, hi=len(edges) - 1)
        if min(moment - edges[place - 1], edges[place] - moment) > max(0, settings.min_seconds - 1e-6):
            edges.insert(place, moment)
    return edges
