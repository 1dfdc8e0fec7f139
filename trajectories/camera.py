"""The camera's share of the motion between two frames (Wang and Schmid, 2013).

OpenCV's RANSAC takes longer than the whole flow, and bends its homography to take in slow objects. This
one draws affine motions, and refines the best into a homography that only close matches pull on.
"""

import numpy as np
from numpy.typing import NDArray

from .patches import Floats

Doubles = NDArray[np.float64]

REGIONS = 320  # the frame is cut into about this many squares, each of which gives one match
MIN_MATCHES, MIN_INLIERS, INLIER_PIXELS = 50, 25, 1.0
CLOSE_PIXELS = 0.4  # a match this far from a motion counts for half
_DRAWS = np.random.default_rng(0).random((64, 3))  # the same for every frame, so that results repeat


def camera_motion(points: Floats, motion: Floats, width: int, height: int) -> Floats:
    """How each of `points` (n, 2) would move if only the camera did; zeros if that cannot be told."""
    still = np.zeros_like(motion)
    if len(points) <= MIN_MATCHES:
        return still
    unit = max(width, height) / 2  # coordinates of about ±1 keep the equations well conditioned
    places = np.ones((3, len(points)))
    places[0], places[1] = (points[:, 0] - width / 2) / unit, (points[:, 1] - height / 2) / unit
    voters = _one_in_each_region(points, width, height)
    homography = _fit(places[:, voters], motion[voters].T / unit, CLOSE_PIXELS / unit)

    moved = homography @ places
    camera = (moved[:2] / np.maximum(moved[2], 0.1) - places[:2]) * unit
    inliers = np.square(camera - motion.T).sum(axis=0) <= INLIER_PIXELS**2
    if np.count_nonzero(inliers) <= MIN_INLIERS or _is_compact(
        points[voters[inliers[voters]]], width, height
    ):
        return still
    return np.ascontiguousarray(camera.T, np.float32)


def _one_in_each_region(points: Floats, width: int, height: int) -> NDArray[np.intp]:
    """With a vote for each region, a richly textured object cannot outvote a larger, plainer background."""
    side = (width * height / REGIONS) ** 0.5
    regions = (points[:, 1] / side).astype(np.intp) * (int(width / side) + 1)
    regions += (points[:, 0] / side).astype(np.intp)
    voters = np.full(regions.max() + 1, len(points))
    np.minimum.at(voters, regions, np.arange(len(points)))
    return voters[voters < len(points)]


def _is_compact(points: Floats, width: int, height: int) -> bool:
    """On a blank background, all that there is to match is an object, which is not the camera."""
    if len(points) >= REGIONS / 3:
        return False
    if len(points) < 4:
        return True
    ordered, quarter = np.sort(points, axis=0), len(points) // 4
    return bool((ordered[-1 - quarter] - ordered[quarter] < (width / 3, height / 3)).all())


def _fit(places: Doubles, motion: Doubles, close: float) -> Doubles:
    """The homography (3, 3) that the most matches are close to. places: (3, n) as x, y, 1. motion: (2, n)."""

    def support(errors: Doubles) -> Doubles:
        return close**2 / (close**2 + errors[..., 0, :] ** 2 + errors[..., 1, :] ** 2)

    triples = (_DRAWS * places.shape[1]).astype(np.intp)
    corners = places.T[triples]
    across = corners.transpose(0, 2, 1)
    # The small diagonal makes a harmless motion of three points in a line.
    affines = np.linalg.solve(across @ corners + 1e-6 * np.eye(3), across @ motion.T[triples])
    predicted = (affines.transpose(0, 2, 1).reshape(-1, 3) @ places).reshape(len(triples), 2, -1)
    supports = support(predicted - motion)
    weights = supports[supports.sum(axis=1).argmax()]

    # Linear in the homography's departure from the identity: motion = A·place - (g·place) × target.
    equations = np.zeros((8, 2, places.shape[1]))
    equations[0:3, 0] = equations[3:6, 1] = places
    equations[6:] = -places[:2, None] * (places[:2] + motion)
    equations, departure = equations.reshape(8, -1), np.zeros(8)
    for _ in range(3):
        weighted = equations * np.tile(weights**2, 2)
        departure = np.linalg.solve(weighted @ equations.T + 1e-6 * np.eye(8), weighted @ motion.ravel())
        weights = support((departure @ equations).reshape(2, -1) - motion)
    return np.eye(3) + np.append(departure, 0).reshape(3, 3)
