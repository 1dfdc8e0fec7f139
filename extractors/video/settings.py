"""How videos are decoded, and which of their frames are sampled."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Interval
from numpy.typing import NDArray

from ...artifacts.errors import require
from ...artifacts.settings import Count, Limit, Positive, Settings
from ...artifacts.stages import Timeline
from .timing import slack_seconds


@dataclass(frozen=True)
class DecodeSettings(Settings):
    """The `[decode]` section. The two limits only refuse videos, and never change a result."""

    VERSION: ClassVar[int] = 1  # raise it when the same file and settings would give other frames

    decoder: Literal["pyav", "decord"] = "pyav"
    pixel_aspect: bool = True  # stretch non-square pixels, as a player does
    tone_map: bool = True  # bring HLG and PQ video into the standard range
    folder_fps: Positive = 25.0  # a folder of frames has no clock of its own
    max_pixels: Count = 4096 * 4096  # in one frame
    max_seconds: Limit = 4 * 3600.0  # of one video, or of one span


@dataclass(frozen=True)
class Sampling(Settings):
    """The `[sampling]` section: so many frames a video, every frame, or (if set) `fps` a second."""

    frames: Annotated[int, Interval(ge=1, le=1_000_000)] | Literal["all"] = 25
    fps: Annotated[float, Interval(gt=0, le=1000)] | None = None
    centred: bool = False  # `frames` are the middles of equal parts, and do not run from first to last

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.fps is None or self.frames != "all", 'frames = "all" and fps cannot both be given')

    def indices(self, timeline: Timeline) -> NDArray[np.int64]:
        """The frame of each row: never empty, never falling, with repeats where frames are few."""
        if self.fps is not None:
            # Rounding, not the ceiling: a last frame's length is often a guess, and must not add a row.
            rows = max(1, math.floor(timeline.duration_seconds * self.fps + 0.5))
            moments = np.arange(rows) / self.fps + slack_seconds(timeline.times_seconds)
            return (np.searchsorted(timeline.times_seconds, moments, side="right") - 1).astype(np.int64)
        if self.frames == "all":
            return np.arange(timeline.frame_count, dtype=np.int64)
        if self.centred:
            return middles(self.frames, timeline)
        return np.linspace(0, timeline.frame_count - 1, self.frames).round().astype(np.int64)


@dataclass(frozen=True)
class ShotSettings(Settings):
    """The `[shots]` section."""

    detector: Literal["adaptive", "content"] = "adaptive"  # PySceneDetect's, by those names
    threshold: Positive | None = None  # lower finds more cuts; None takes the detector's own
    min_seconds: Annotated[float, Interval(ge=0, le=3600)] = 1.0  # a shorter shot is joined to a neighbour
    max_seconds: Annotated[float, Interval(ge=0.1)] = 20.0  # a longer one is divided into equal parts

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.max_seconds >= 2 * self.min_seconds, "max_seconds must be at least twice min_seconds")


def check_decoder(settings: DecodeSettings) -> None:
    """Raise `InputError` if the chosen decoder is not installed."""
    require(
        settings.decoder != "decord" or find_spec("decord") is not None,
        'decord is not installed. Install it with: pip install "vidcap[decord]" (x86-64 only), '
        "or use --decoder pyav.",
    )


def middles(parts: int, timeline: Timeline) -> NDArray[np.int64]:
    """The middle frames of equal parts, which keeps away from the ends, where titles and fades are."""
    return (2 * np.arange(parts, dtype=np.int64) + 1) * timeline.frame_count // (2 * parts)
