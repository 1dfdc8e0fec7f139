"""The camera's share of the motion between two frames (Wang and Schmid, 2013).

OpenCV's RANSAC takes longer than the whole flow, and more readily bends to take in slow objects. This
one draws affine motions, and refines the best into a homography that only close matches pull on.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from .compiling import compiled, inlined
from .patches import Floats

Doubles = NDArray[np.float64]

REGIONS = 320  # the frame is cut into about this many squares, each of which gives one match
MIN_MATCHES, MIN_INLIERS, INLIER_PIXELS = 50, 25, 1.0
CLOSE_PIXELS = 0.4  # a match this far from a motion counts for half
MOST_OBJECTS, BROAD_SHARE = 6, 0.8  # a background is in more pieces, or one that reaches so far across
_DRAWS = np.random.default_rng(0).random((64, 3))  # the same for every frame, so that results repeat


def camera_motion(
    points: Floats,
    motion: Floats,
    trusted: NDArray[np.bool_],
    width: int,
    height: int,
    have_moved: Callable[[NDArray[np.intp]], NDArray[np.bool_]] | None = None,
) -> Floats:
    """How each of `points` (n, 2) would move if only the camera did; zeros if that cannot be told.

    Only the `trusted` points' motion is looked at. `have_moved(indices)` says for which of them standing
    still fits clearly worse, and the camera counts as still unless those are spread widely. Version 1 of
    the tracker, which older runs need, does not ask.
    """
    still = np.zeros_like(motion)
    matched = np.flatnonzero(trusted)
    if len(matched) <= MIN_MATCHES:
        return still
    unit = max(width, height) / 2  # coordinates of about ±1 keep the equations well conditioned
    places = np.ones((3, len(points)))
    places[0], places[1] = (points[:, 0] - width / 2) / unit, (points[:, 1] - height / 2) / unit
    voters = matched[_one_in_each_region(points.take(matched, axis=0), width, height)]
    matches = np.ascontiguousarray(np.concatenate([places[:2, voters], motion[voters].T / unit]), np.float64)
    homography = _fit(matches, CLOSE_PIXELS / unit)

    moved = homography @ places
    camera = (moved[:2] / np.maximum(moved[2], 0.1) - places[:2]) * unit
    inliers = trusted & (np.square(camera - motion.T).sum(axis=0) <= INLIER_PIXELS**2)
    agreeing = voters[inliers[voters]]
    spots = points.take(agreeing, axis=0)
    if np.count_nonzero(inliers) <= MIN_INLIERS or _is_compact(spots, width, height):
        return still
    # On a plain wall any motion fits, and the flow there is that of the nearest object.
    if have_moved and not _is_broad(spots.compress(have_moved(agreeing), axis=0), width, height):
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


def _is_broad(points: Floats, width: int, height: int) -> bool:
    """Whether they are more than a few objects, which one warp can explain however each of them moves."""
    if not MIN_INLIERS < len(points) < REGIONS / 2:
        return len(points) > MIN_INLIERS
    side = (width * height / REGIONS) ** 0.5
    taken = np.zeros((int(height / side) + 1, int(width / side) + 1), np.uint8)
    taken[(points[:, 1] / side).astype(np.intp), (points[:, 0] / side).astype(np.intp)] = 1
    count, _, boxes, _ = cv2.connectedComponentsWithStats(taken)
    reach = boxes[1:, 2:4] * side / (width, height)
    return count - 1 > MOST_OBJECTS or bool(reach.max() >= BROAD_SHARE)


def _fit(matches: Doubles, close: float) -> Doubles:
    """The homography (3, 3) that the most matches are close to. matches: (4, n) as x, y, u, v."""
    # With the homography as identity + [[A], [g, 0]], motion = A·place - (g·place) target is linear.
    departure = _best_affine(matches, (_DRAWS * matches.shape[1]).astype(np.intp), close)
    for _ in range(3):
        equations = _normal_equations(matches, departure, close)
        departure = np.linalg.solve(equations[:, :8] + 1e-6 * np.eye(8), equations[:, 8]).astype(np.float64)
    return np.eye(3) + np.append(departure, 0).reshape(3, 3)


@inlined
def _support(matches: Doubles, match: int, departure: Doubles, close: float) -> float:
    x, y, u, v = matches[0, match], matches[1, match], matches[2, match], matches[3, match]
    tilt = departure[6] * x + departure[7] * y
    across = departure[0] * x + departure[1] * y + departure[2] - tilt * (x + u) - u
    down = departure[3] * x + departure[4] * y + departure[5] - tilt * (y + v) - v
    return close * close / (close * close + across * across + down * down)


@compiled
def _best_affine(matches: Doubles, triples: NDArray[np.intp], close: float) -> Doubles:
    """Of the affine motions through each of `triples`, the one with most support."""
    best, most = np.zeros(8), -1.0
    for draw in range(len(triples)):
        a, b, c = triples[draw, 0], triples[draw, 1], triples[draw, 2]
        x, y = matches[0, a], matches[1, a]
        bx, by, cx, cy = matches[0, b] - x, matches[1, b] - y, matches[0, c] - x, matches[1, c] - y
        area = bx * cy - by * cx
        inverse = 1 / area if abs(area) > 1e-3 else 0.0  # three points in a line give a translation
        departure = np.zeros(8)
        for axis in range(2):
            at_a = matches[2 + axis, a]
            to_b, to_c = matches[2 + axis, b] - at_a, matches[2 + axis, c] - at_a
            by_x, by_y = (to_b * cy - to_c * by) * inverse, (to_c * bx - to_b * cx) * inverse
            departure[3 * axis], departure[3 * axis + 1] = by_x, by_y
            departure[3 * axis + 2] = at_a - by_x * x - by_y * y
        support = 0.0
        for match in range(matches.shape[1]):
            support += _support(matches, match, departure, close)
        if support > most:
            best, most = departure, support
    return best


@compiled
def _normal_equations(matches: Doubles, departure: Doubles, close: float) -> Doubles:
    """(8, 9), with the right side last: least squares, weighted by each match's support for `departure`."""
    equations = np.zeros((8, 9))
    for match in range(matches.shape[1]):
        weight = _support(matches, match, departure, close) ** 2
        x, y, u, v = matches[0, match], matches[1, match], matches[2, match], matches[3, match]
        across = (x, y, 1.0, 0.0, 0.0, 0.0, -x * (x + u), -y * (x + u), u)
        down = (0.0, 0.0, 0.0, x, y, 1.0, -x * (y + v), -y * (y + v), v)
        for row in range(8):
            for column in range(9):
                equations[row, column] += weight * (across[row] * across[column] + down[row] * down[column])
    return equations
