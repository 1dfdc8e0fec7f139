"""The typed records that stages produce and the cache stores.

A record is a frozen dataclass of arrays and numbers: each array becomes an HDF5 dataset of the
same name, and each number an attribute. Renaming a field changes the cache's format.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class FrameFeatures:
    """One backbone's output for one video, a row for each sample."""

    features: NDArray[np.float32]  # (rows, width); float16 where the backbone says so
    frame_indices: NDArray[np.int64]  # (rows,); -1 in imported features
    times_seconds: NDArray[np.float64]  # (rows,), from the first frame; NaN in imported features
    # (rows, 2): when a row's first frame begins and its last ends. Imported and older features have none.
    spans_seconds: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class Tracks:
    """Dense trajectories, in the pixels of the frames as a player shows them."""

    points: NDArray[np.float32]  # (tracks, 16, 2) as x, y
    start_frames: NDArray[np.int32]  # (tracks,)
    frame_count: int
    width: int
    height: int
    scale: float  # tracking pixels per source pixel; thresholds are in tracking pixels


@dataclass(frozen=True)
class Clusters:
    """Groups of tracks that move together."""

    labels: NDArray[np.int32]  # (tracks,), -1 for none
    boxes: NDArray[np.float32]  # (clusters, 6) as x0, y0, first frame, x1, y1, last frame; pixels


@dataclass(frozen=True)
class Candidates:
    """What TSA-ED attends to. Row 0 is the whole video, and row c + 1 is cluster c."""

    descriptors: NDArray[np.float32]  # (candidates, channels)
    boxes: NDArray[np.float32]  # (candidates, 6) as x0, y0, t0, x1, y1, t1, each from 0 to 1
    maps: NDArray[np.float16]  # (steps, rows, columns, channels), of the whole frame
    map_times: NDArray[np.float32]  # (steps,), rising, as frame / (frame count - 1) like t0 and t1


def row_indices(length: int, rows: int) -> NDArray[np.int64]:
    """`rows` of `length` rows, evenly spaced and with repeats if need be, as frames are sampled."""
    return np.linspace(0, length - 1, rows).round().astype(np.int64)
