"""The optical flows: each says how given points move from one frame to the next."""

from functools import cached_property
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from . import patches
from .patches import Floats

SEARCH_RADIUS = 5  # at a quarter of the size, so 20 pixels a frame


class Picture:
    """One grey frame at the tracking size, and the forms of it that patch matching reads."""

    def __init__(self, gray: NDArray[np.uint8]) -> None:
        self.gray = gray

    @cached_property
    def levels(self) -> list[Floats]:
        """At full, half and quarter size, each with a margin."""
        full = self.gray.astype(np.float32)
        half = cv2.pyrDown(full)
        margins = patches.MARGIN, patches.MARGIN, patches.MARGIN, patches.MARGIN
        return [
            np.asarray(cv2.copyMakeBorder(level, *margins, cv2.BORDER_REPLICATE), np.float32)
            for level in (full, half, cv2.pyrDown(half))
        ]


class Flow(Protocol):
    min_texture: float  # for a seed: its smaller eigenvalue, as a share of the frame's largest
    jump_cut_share: float  # of the patches that must fail to match, for a cut between alike pictures
    checks_patches: bool  # whether a point's patch must bear out its motion

    def motion(self, before: Picture, after: Picture, points: Floats, previous: Floats) -> Floats:
        """How each of `points` (n, 2) moves, as x, y. It is called for the pairs of a shot in order.

        `previous` is each point's last step, and NaN for a new one.
        """
        ...


class FarnebackFlow:
    """Wang's: a dense, median-filtered field, read at the nearest pixel."""

    min_texture = 0.001
    jump_cut_share = 0.85  # this flow also fails on fast motion within a shot
    checks_patches = False

    def motion(self, before: Picture, after: Picture, points: Floats, previous: Floats) -> Floats:
        height, width = before.gray.shape
        field = np.zeros((height, width, 2), np.float32)
        field = cv2.calcOpticalFlowFarneback(
            before.gray, after.gray, field, 2**-0.5, 7, 10, 2, 7, 1.5, cv2.OPTFLOW_FARNEBACK_GAUSSIAN
        )
        x, y = np.minimum(points.round().astype(np.intp), (width - 1, height - 1)).T
        return _median(np.asarray(field, np.float32), 5)[y, x]


class PatchFlow:
    """Coarse to fine, with the full-size frames matched only at the points themselves."""

    # Points that stay in place leave fewer cells to seed again, and can follow fainter texture.
    min_texture = 0.0005
    jump_cut_share = 0.5
    checks_patches = True

    def __init__(self) -> None:
        self._field: Floats | None = None

    def motion(self, before: Picture, after: Picture, points: Floats, previous: Floats) -> Floats:
        (full, half, quarter), (next_full, next_half, next_quarter) = before.levels, after.levels
        coarse = _empty_field(quarter)
        patches.search_field(quarter, next_quarter, SEARCH_RADIUS, coarse)
        field = _empty_field(half) if self._field is None else self._field
        patches.refine_field(half, next_half, coarse, field)
        self._field = _median(field, 3)
        return patches.follow_points(full, next_full, self._field, points, previous)


FLOWS: dict[str, type[Flow]] = {"patches": PatchFlow, "farneback": FarnebackFlow}


def _empty_field(image: Floats) -> Floats:
    rows, columns = (-((2 * patches.MARGIN - side) // patches.SPACING) for side in image.shape)
    return np.zeros((rows, columns, 2), np.float32)


def _median(field: Floats, size: int) -> Floats:
    return np.asarray(cv2.merge([cv2.medianBlur(axis, size) for axis in cv2.split(field)]), np.float32)
