"""The video stage that turns sampled frames into one backbone's rows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..artifacts.errors import VideoError
from ..artifacts.records import FrameFeatures
from ..artifacts.stages import Frame, Timeline

if TYPE_CHECKING:
    from torch import Tensor

    from .backbones.backbone import Backbone
    from .video.settings import Sampling


class FeatureStage:
    """A `VideoStage` with one row for each sample, so that all backbones align row by row.

    A clip backbone's window repeats the first or last frame where it reaches past the video. Frames
    are kept resized, and only while a window still needs them, so memory does not grow with the video.
    A batch never spans two videos, so no video's features depend on another's.

    `allocate(shape, dtype)` gives what the rows are written to, by slice: an HDF5 dataset will do.
    It is called at every `begin`.
    """

    def __init__(
        self, backbone: "Backbone", sampling: "Sampling", allocate: Callable[..., Any] = np.empty
    ) -> None:
        self._backbone, self._sampling, self._allocate = backbone, sampling, allocate
        self._offsets = np.array(backbone.spec.window.offsets)

    def begin(self, timeline: Timeline) -> Sequence[int]:
        self._last_frame = timeline.frame_count - 1
        self._indices = np.asarray(self._sampling.indices(timeline), np.int64)
        self._times_seconds = timeline.times_seconds[self._indices]
        edges = np.append(timeline.times_seconds, timeline.duration_seconds)
        first_and_last = (self._indices[:, None] + self._offsets[[0, -1]]).clip(0, self._last_frame)
        self._spans_seconds = edges[first_and_last + np.array([0, 1])]
        # A frame that is sampled several times goes through the network once.
        self._samples, self._repeats = np.unique(self._indices, return_counts=True)
        self._rows = self._allocate((len(self._indices), self._backbone.width), self._backbone.spec.dtype)
        self._frames: dict[int, Tensor] = {}
        self._batch: list[list[Tensor]] = []
        self._samples_begun = self._rows_written = 0
        wanted = np.zeros(timeline.frame_count, bool)
        for offset in self._offsets:
            wanted[(self._samples + offset).clip(0, self._last_frame)] = True
        return np.flatnonzero(wanted).tolist()

    def feed(self, index: int, frame: Frame) -> None:
        self._frames[index] = self._backbone.prepare(frame)
        while self._samples_begun < len(self._samples):
            window = (self._samples[self._samples_begun] + self._offsets).clip(0, self._last_frame).tolist()
            if window[-1] > index:
                self._frames = {kept: pixels for kept, pixels in self._frames.items() if kept >= window[0]}
                return
            self._batch.append([self._frames[member] for member in window])
            self._samples_begun += 1
            if len(self._batch) >= self._backbone.batch_size:
                self._flush()
        self._frames.clear()

    def finish(self) -> FrameFeatures:
        if self._samples_begun < len(self._samples):
            raise VideoError(
                f"decoding ended before frame {self._samples[self._samples_begun]}'s row was made"
            )
        self._flush()
        return FrameFeatures(self._rows, self._indices, self._times_seconds, self._spans_seconds)

    def _flush(self) -> None:
        if not self._batch:
            return
        repeats = self._repeats[self._samples_begun - len(self._batch) : self._samples_begun]
        rows = np.repeat(self._backbone.embed(self._batch), repeats, axis=0)
        self._rows[self._rows_written : self._rows_written + len(rows)] = rows
        self._rows_written += len(rows)
        self._batch = []
