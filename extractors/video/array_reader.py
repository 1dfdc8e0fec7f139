"""Reads frames that are already in memory as a video."""

from collections.abc import Generator, Sequence

import numpy as np

from ...artifacts.errors import VideoError
from ...artifacts.stages import Frame, Timeline
from .limits import check_pixels
from .reader import Indices
from .settings import DecodeSettings

Frames = Sequence[Frame] | Frame  # one array has the shape (frames, height, width, 3)


class ArrayReader:
    tone_mapped, harm = False, None

    def __init__(self, frames: Frames, settings: DecodeSettings) -> None:
        self.name, self._frames = f"numpy {np.__version__}", [np.asarray(frame) for frame in frames]
        self.damage: str | None = None
        if not self._frames:
            raise VideoError("it has no frames")
        kinds = sorted({f"{frame.dtype} {frame.shape}" for frame in self._frames})
        first = self._frames[0]
        if len(kinds) > 1 or first.dtype != np.uint8 or first.shape[2:] != (3,) or not first.size:
            raise VideoError(
                f"its frames are {' and '.join(kinds[:2])}, but must all be uint8 RGB of one shape, "
                "(height, width, 3). Put a single frame in a list"
            )
        height, width, _ = first.shape
        check_pixels(width, height, settings)
        count, fps = len(self._frames), settings.folder_fps
        self.timeline = Timeline(np.arange(count) / fps, count / fps, width, height)

    def frames(self, wanted: Indices) -> Generator[tuple[int, Frame]]:
        for index in wanted.tolist():
            yield index, np.ascontiguousarray(self._frames[index])
