"""The settings of the three stages. Lengths are in pixels of the frames as they are tracked."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from ..artifacts.errors import require

STEPS = 15  # a finished track has one more point than this
CELL_PIXELS = 5  # the spacing of the seeds


@dataclass(frozen=True)
class TrackSettings:
    """How points are followed: the `[tracking]` section."""

    VERSION: ClassVar[int] = 1

    flow: Literal["patches", "farneback"] = "patches"
    remove_camera: bool = True
    end_at_cuts: bool = True
    short_side: int = 240
    max_spread_pixels: float = 50.0
    max_seconds: float = 600.0

    def __post_init__(self) -> None:
        require(
            self.flow in ("patches", "farneback"), f'flow must be "patches" or "farneback", not {self.flow!r}'
        )
        require(self.short_side >= 32, f"short_side must be at least 32, not {self.short_side}")
        require(
            self.max_spread_pixels > 0, f"max_spread_pixels must be above 0, not {self.max_spread_pixels}"
        )
        require(self.max_seconds > 0, f"max_seconds must be above 0, not {self.max_seconds}")


@dataclass(frozen=True)
class ClusterSettings:
    """How tracks are grouped: the `[clustering]` section."""

    VERSION: ClassVar[int] = 1

    max_distance_pixels: float = 30.0
    min_affinity: float = 0.05
    neighbours: int = 30
    tracks_per_cluster: int = 200
    min_tracks: int = 20
    max_clusters: int = 200

    def __post_init__(self) -> None:
        require(
            0 < self.max_distance_pixels < math.inf,
            f"max_distance_pixels must be a finite number above 0, not {self.max_distance_pixels}",
        )
        require(0 < self.min_affinity < 1, f"min_affinity must be between 0 and 1, not {self.min_affinity}")
        require(1 <= self.neighbours <= 1000, f"neighbours must be from 1 to 1000, not {self.neighbours}")
        for name in ("tracks_per_cluster", "min_tracks", "max_clusters"):
            require(getattr(self, name) >= 1, f"{name} must be at least 1, not {getattr(self, name)}")


@dataclass(frozen=True)
class TddSettings:
    """How a backbone's maps are pooled along the tracks: the `[tdd]` section."""

    VERSION: ClassVar[int] = 1

    frame_step: int = 6
    stored_maps: int = 16
    normalisation: Literal["none", "spatiotemporal", "channel"] = "none"

    def __post_init__(self) -> None:
        require(self.frame_step >= 1, f"frame_step must be at least 1, not {self.frame_step}")
        require(self.stored_maps >= 1, f"stored_maps must be at least 1, not {self.stored_maps}")
        require(
            self.normalisation in ("none", "spatiotemporal", "channel"),
            f'normalisation must be "none", "spatiotemporal" or "channel", not {self.normalisation!r}',
        )
