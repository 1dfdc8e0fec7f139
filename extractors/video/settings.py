"""How videos are decoded, and which of their frames are sampled."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...artifacts.errors import require
from ...artifacts.stages import Timeline
from .timing import slack_seconds

DECODER_VERSION = 1  # raise it when the same file and settings would give other frames


@dataclass(frozen=True)
class DecodeSettings:
    """The `[decode]` section. The two limits only refuse videos, and never change a result."""

    decoder: Literal["pyav", "decord"] = "pyav"
    pixel_aspect: bool = True  # stretch non-square pixels, as a player does
    tone_map: bool = True  # bring HLG and PQ video into the standard range
    folder_fps: float = 25.0  # a folder of frames has no clock of its own
    max_pixels: int = 4096 * 4096  # in one frame
    max_seconds: float = 4 * 3600.0  # of one video, or of one span

    def __post_init__(self) -> None:
        require(
            self.decoder in ("pyav", "decord"), f'decoder must be "pyav" or "decord", not {self.decoder!r}'
        )
        require(0 < self.folder_fps < math.inf, f"folder_fps must be above 0, not {self.folder_fps}")
        require(self.max_pixels >= 1, f"max_pixels must be at least 1, not {self.max_pixels}")
        require(self.max_seconds > 0, f"max_seconds must be above 0, not {self.max_seconds}")


@dataclass(frozen=True)
class Sampling:
    """The `[sampling]` section: so many frames a video, every frame, or (if set) `fps` a second."""

    frames: int | Literal["all"] = 25
    fps: float | None = None

    def __post_init__(self) -> None:
        counted = isinstance(self.frames, int) and not isinstance(self.frames, bool)
        require(
            self.frames == "all" or (counted and 1 <= int(self.frames) <= 1_000_000),
            f'frames must be "all" or a whole number from 1 to 1000000, not {self.frames!r}',
        )
        if self.fps is not None:
            require(0 < self.fps <= 1000, f"fps must be above 0 and at most 1000, not {self.fps}")
            require(self.frames != "all", 'frames = "all" and fps cannot both be given')

    def indices(self, timeline: Timeline) -> NDArray[np.int64]:
        """The frame of each row: never empty, never falling, with repeats where frames are few."""
        if self.fps is not None:
            # Rounding, not the ceiling: a last frame's length is often a guess, and must not add a row.
            rows = max(1, math.floor(timeline.duration_seconds * self.fps + 0.5))
            moments = np.arange(rows) / self.fps + slack_seconds(timeline.times_seconds)
            return (np.searchsorted(timeline.times_seconds, moments, side="right") - 1).astype(np.int64)
        if self.frames == "all":
            return np.arange(timeline.frame_count, dtype=np.int64)
        return np.linspace(0, timeline.frame_count - 1, self.frames).round().astype(np.int64)


def check_decoder(settings: DecodeSettings) -> None:
    """Raise `InputError` if the chosen decoder is not installed."""
    require(
        settings.decoder != "decord" or find_spec("decord") is not None,
        'decord is not installed. Install it with: pip install "vidcap[decord]" (x86-64 only), '
        "or use --decoder pyav.",
    )
