"""What a decoder and the stages that it feeds agree on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]  # (height, width, 3), RGB, as a player shows it


@dataclass(frozen=True)
class Source:
    """A video file or a folder of numbered frames, whole or from a start up to an end."""

    path: str
    start_seconds: float | None = None
    end_seconds: float | None = None


@dataclass(frozen=True)
class Timeline:
    """What is known of a video before its frames are decoded."""

    times_seconds: NDArray[np.float64]  # (frames,), rising from 0
    duration_seconds: float  # to the end of the last frame
    width: int
    height: int
    start: Source | None = None  # the file, and when the first frame shows in it: for a stage that hears

    @property
    def frame_count(self) -> int:
        return len(self.times_seconds)


class VideoStage(Protocol):
    """Takes the frames that it wants from a decode that it may share with other stages."""

    def begin(self, timeline: Timeline) -> Sequence[int]:
        """Forget all frames so far, and return the indices wanted, rising and without repeats.

        It is called again if decoding shows that the timeline was wrong. Raising `VideoError`
        refuses the video.
        """
        ...

    def feed(self, index: int, frame: Frame) -> None:
        """Take the next wanted frame, which other stages see too and so must not be changed."""
        ...
