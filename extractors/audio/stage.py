"""The video stage that describes the sound around each sampled frame."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...artifacts.records import FrameFeatures
from ...artifacts.stages import Frame, Timeline
from ..video.settings import Sampling
from .mfcc import COEFFICIENTS, HOP, RATE, WINDOW, Mfcc
from .reading import read_sound

_BLOCK = 1000 * HOP  # samples at a time, so that hours of them are never held


class SoundStage:
    """A `VideoStage` that wants no picture. A row covers the moments that are nearest to its frame."""

    def __init__(self, mfcc: Mfcc, sampling: Sampling) -> None:
        self._mfcc, self._sampling = mfcc, sampling

    def begin(self, timeline: Timeline) -> Sequence[int]:
        self._timeline = timeline
        return []

    def feed(self, index: int, frame: Frame) -> None:
        """It is never called."""

    def finish(self) -> FrameFeatures:
        indices = self._sampling.indices(self._timeline)
        times, row_of = np.unique(self._timeline.times_seconds[indices], return_inverse=True)
        edges = np.concatenate([[0], (times[:-1] + times[1:]) / 2, [self._timeline.duration_seconds]])
        windows = self._windows()
        # A window belongs to the row in which its middle lies. Every row has at least one.
        firsts = np.ceil((edges * RATE - WINDOW / 2) / HOP).astype(np.int64).clip(0, len(windows))
        parts = (
            windows[min(first, len(windows) - 1) : max(stop, first + 1)] for first, stop in pairwise(firsts)
        )
        rows = np.stack([np.concatenate([each.mean(0), each.std(0)]) for each in parts])
        spans = np.column_stack([edges[:-1], edges[1:]])
        return FrameFeatures(rows[row_of], indices, times[row_of], spans[row_of])

    def _windows(self) -> NDArray[np.float32]:
        """(windows, COEFFICIENTS), for the length of the pictures. Where there is no sound, zeros."""
        count = max(1, (round(self._timeline.duration_seconds * RATE) - WINDOW) // HOP + 1)
        windows, done = np.zeros((count + _BLOCK // HOP, COEFFICIENTS), np.float32), 0  # `done` in samples
        block = np.zeros(_BLOCK + WINDOW - HOP, np.float32)

        def advance() -> None:
            nonlocal done
            windows[done // HOP : (done + _BLOCK) // HOP] = self._mfcc(block)
            block[:-_BLOCK], block[-_BLOCK:], done = block[_BLOCK:].copy(), 0, done + _BLOCK

        for place, samples in read_sound(self._timeline.start, RATE):
            if place >= (count - 1) * HOP + WINDOW:
                break
            while done < count * HOP:
                low, high = max(place, done), min(place + len(samples), done + len(block))
                if low < high:
                    block[low - done : high - done] = np.nan_to_num(
                        samples[low - place : high - place], posinf=0, neginf=0
                    )
                if place + len(samples) < done + len(block):
                    break
                advance()
        while done < count * HOP and block.any():
            advance()
        return windows[:count]
