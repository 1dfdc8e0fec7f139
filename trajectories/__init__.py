"""Dense trajectories, their clusters, and descriptors pooled along them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..artifacts.records import Tracks
from ..artifacts.stages import Frame
from .settings import ClusterSettings, TrackSettings

__all__ = ["ClusterSettings", "TrackSettings", "cluster", "track"]


def track(frames: Iterable[Frame], settings: TrackSettings | None = None) -> Tracks:
    """Follow points through uint8 RGB frames of shape (height, width, 3), keeping none of the frames.

    The result has `.points` (N, 16, 2) as x, y in the first frame's pixels, and `.start_frames` (N,).
    """
    from .tracker import TrackStage  # OpenCV and Numba are slow to import, and the settings need neither

    stage = TrackStage(settings or TrackSettings())
    for index, frame in enumerate(frames):
        stage.feed(index, frame)
    return stage.finish()


def cluster(tracks: Tracks, settings: ClusterSettings | None = None) -> NDArray[np.int32]:
    """Group the tracks that move together. Returns one label a track, and -1 for none.

    Tracks from another program need only `.points` and `.start_frames`.
    """
    from .clustering import find_clusters

    if not isinstance(tracks, Tracks):
        tracks = Tracks(np.asarray(tracks.points), np.asarray(tracks.start_frames), 0, 0, 0, scale=1.0)
    return find_clusters(tracks, settings or ClusterSettings()).labels
