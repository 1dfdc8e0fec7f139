"""Trajectory-pooled deep-convolutional descriptors (TSA-ED, eq. 1; Wang, Qiao and Tang, 2015)."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..artifacts.errors import VideoError
from ..artifacts.records import Candidates, Clusters, Tracks
from ..artifacts.stages import Frame, Timeline
from .settings import STEPS, TddSettings

BATCH_FRAMES = 4
_FLOAT16_MAX = float(np.finfo(np.float16).max)


class TddStage:
    """A `VideoStage` for the second pass, which adds each map to the descriptors and lets it go.

    `maps_of` takes frames to their maps, (frames, rows, columns, channels). A frame with no map of its
    own gets a linear blend of the maps before and after it.
    """

    def __init__(
        self,
        tracks: Tracks,
        clusters: Clusters,
        maps_of: Callable[[Sequence[Frame]], NDArray[Any]],
        settings: TddSettings,
    ) -> None:
        self._tracks, self._clusters, self._maps_of, self._settings = tracks, clusters, maps_of, settings
        members = np.flatnonzero(clusters.labels >= 0)
        self._members = members[np.argsort(tracks.start_frames[members], kind="stable")]
        self._starts = tracks.start_frames[self._members]
        self._point_counts = np.bincount(clusters.labels[members], minlength=len(clusters.boxes)) * (
            STEPS + 1
        )
        self._plan(tracks.frame_count)

    def _plan(self, frame_count: int) -> None:
        self._frame_count = frame_count
        self._frames = _spread(frame_count, math.ceil((frame_count - 1) / self._settings.frame_step) + 1)
        self._stored_steps = _spread(len(self._frames), self._settings.stored_maps)
        self._step = 0
        self._batch: list[Frame] = []
        self._stored: list[NDArray[np.float32]] = []
        self._sums: Any = 0.0  # (candidates, channels), once a map has shown the number of channels
        self._peaks: Any = 0.0  # (channels,)

    def begin(self, timeline: Timeline) -> Sequence[int]:
        self._plan(timeline.frame_count)
        return self._frames.tolist()

    def feed(self, index: int, frame: Frame) -> None:
        self._batch.append(frame)
        if len(self._batch) == BATCH_FRAMES:
            self._flush()

    def finish(self) -> Candidates:
        self._flush()
        if not self._step or self._step != len(self._frames) or self._frame_count != self._tracks.frame_count:
            raise VideoError(
                f"it no longer decodes to the {self._tracks.frame_count:,} frames that were tracked"
            )
        descriptors, maps = self._sums, np.stack(self._stored)
        if self._settings.normalisation == "spatiotemporal":
            descriptors, maps = _divided(descriptors, self._peaks), _divided(maps, self._peaks)
        last_frame = max(self._frame_count - 1, 1)
        extent = np.tile([self._tracks.width, self._tracks.height, last_frame], 2)
        boxes = np.concatenate([[[0, 0, 0, 1, 1, 1]], np.clip(self._clusters.boxes / extent, 0, 1)])
        return Candidates(
            descriptors.astype(np.float32),
            boxes.astype(np.float32),
            np.clip(maps, -_FLOAT16_MAX, _FLOAT16_MAX).astype(np.float16),
            (self._frames[self._stored_steps] / last_frame).astype(np.float32),
        )

    def _flush(self) -> None:
        if not self._batch:
            return
        maps, self._batch = np.asarray(self._maps_of(self._batch), np.float32), []
        if not np.isfinite(maps).all():
            raise VideoError("the backbone's maps hold NaN or infinity; try --precision fp32")
        if self._settings.normalisation == "channel":
            maps = _divided(maps, np.abs(maps).max(axis=3, keepdims=True))
        for one in maps:
            rows, columns, channels = one.shape
            self._sums = self._sums + (self._weights(rows, columns) @ one.reshape(-1, channels)).astype(
                np.float64
            )
            self._peaks = np.maximum(self._peaks, np.abs(one).max(axis=(0, 1)))
            if self._step in self._stored_steps:
                self._stored.append(one.copy())
            self._step += 1

    def _weights(self, rows: int, columns: int) -> NDArray[np.float32]:
        """The share (candidates, rows × columns) of each cell of the current map in each descriptor."""
        near = self._frames[max(self._step - 1, 0) : self._step + 2]
        blend = near == self._frames[self._step]
        low, high = np.searchsorted(self._starts, [near[0] - STEPS, near[-1] + 1])
        members = self._members[low:high]
        frames = self._starts[low:high, None] + np.arange(STEPS + 1)
        shares = np.interp(frames, near, blend, left=0, right=0)

        points = self._tracks.points[members].astype(np.float64)
        column = np.clip((points[..., 0] * columns / self._tracks.width).astype(np.intp), 0, columns - 1)
        row = np.clip((points[..., 1] * rows / self._tracks.height).astype(np.intp), 0, rows - 1)
        cells = rows * columns
        slots = self._clusters.labels[members, None].astype(np.intp) * cells + row * columns + column
        weights = np.bincount(slots.ravel(), shares.ravel(), len(self._point_counts) * cells).reshape(
            -1, cells
        )
        whole = np.interp(np.arange(near[0], near[-1] + 1), near, blend).sum() / (self._frame_count * cells)
        return np.concatenate(
            [np.full((1, cells), whole), weights / self._point_counts[:, None]], dtype=np.float32
        )


def _spread(total: int, count: int) -> NDArray[np.int64]:
    """Up to `count` evenly spaced indices below `total`, from the first to the last."""
    return np.linspace(0, total - 1, min(count, total)).round().astype(np.int64)


def _divided(values: NDArray[Any], peaks: NDArray[Any]) -> NDArray[Any]:
    return values / np.where(peaks > 0, peaks, 1)
