"""The settings of the three stages. Lengths are in pixels of the frames as they are tracked."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from annotated_types import Interval

from ..artifacts.settings import Count, Limit, Positive, Settings

STEPS = 15  # a finished track has one more point than this
CELL_PIXELS = 5  # the spacing of the seeds


@dataclass(frozen=True)
class TrackSettings(Settings):
    """How points are followed: the `[tracking]` section."""

    VERSION: ClassVar[int] = 2
    OLDER_VERSIONS: ClassVar[tuple[int, ...]] = (1,)  # that can still be computed

    flow: Literal["patches", "farneback"] = "patches"
    remove_camera: bool = True
    end_at_cuts: bool = True
    short_side: Annotated[int, Interval(ge=32)] = 240
    max_spread_pixels: Limit = 50.0
    max_seconds: Limit = 600.0


@dataclass(frozen=True)
class ClusterSettings(Settings):
    """How tracks are grouped: the `[clustering]` section."""

    VERSION: ClassVar[int] = 1

    max_distance_pixels: Positive = 30.0
    min_affinity: Annotated[float, Interval(gt=0, lt=1)] = 0.05
    neighbours: Annotated[int, Interval(ge=1, le=1000)] = 30
    tracks_per_cluster: Count = 200
    min_tracks: Count = 20
    max_clusters: Count = 200


@dataclass(frozen=True)
class TddSettings(Settings):
    """How a backbone's maps are pooled along the tracks: the `[tdd]` section."""

    VERSION: ClassVar[int] = 1

    frame_step: Count = 6
    stored_maps: Count = 16
    normalisation: Literal["none", "spatiotemporal", "channel"] = "none"
