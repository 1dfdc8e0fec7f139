"""Matching 8×8 patches between two frames: the compiled loops of the default flow.

Images are float32 with a margin of `MARGIN` pixels on every side; coordinates leave the margin out.
A field (rows, columns, 2) holds the motion, as x and y, of patches `SPACING` pixels apart.
A number that meets a block is float32, or the plain blocks would turn float64.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .blocks import compiled, read_8x8, total
from .compiling import inlined

Floats = NDArray[np.float32]

MARGIN = 8
SPACING = 4
_CORNER = MARGIN - 3.5  # from a patch's centre to its first pixel in the padded image
_DAMPING = 0.5  # in (grey levels a pixel)²: along a fainter gradient, a guess is mostly left as it is
_NOISE_VARIANCE = 8.0  # in grey levels squared
_ALIKE_PIXELS = 0.25  # guesses closer than this lead to the same match
_TOLERANCE, _SLIP = 10.0, 0.1  # a pixel agrees up to this much noise, and this much misplacement, squared
_INERTIA = 0.05  # the share of its pixels that a point gives up, for each pixel of change in its velocity


def _bell(sigma: float) -> Floats:
    side = np.exp(-((np.arange(8) - 3.5) ** 2) / (2 * sigma**2))
    return (np.outer(side, side) / side.sum() ** 2).astype(np.float32)


_WEIGHTS, _CORE_WEIGHTS = _bell(2.2), _bell(1.5)


@inlined
def _patch(image: Floats, x: float, y: float) -> Any:
    """The patch centred on a point, interpolated bilinearly."""
    left, top = math.floor(x + _CORNER), math.floor(y + _CORNER)
    across, down = x + _CORNER - left, y + _CORNER - top
    west, east, north, south = (
        np.float32(1 - across),
        np.float32(across),
        np.float32(1 - down),
        np.float32(down),
    )
    upper = read_8x8(image, top, left) * west + read_8x8(image, top, left + 1) * east
    lower = read_8x8(image, top + 1, left) * west + read_8x8(image, top + 1, left + 1) * east
    return upper * north + lower * south


@inlined
def _variance(block: Any) -> float:
    """Weighted towards the centre. Of a difference, it is a cost that ignores changes of brightness."""
    weighted = block * read_8x8(_WEIGHTS, 0, 0)
    return total(weighted * block) - total(weighted) ** 2


@inlined
def _gradients(image: Floats, x: float, y: float) -> tuple[Any, Any]:
    dx = (_patch(image, x + 1, y) - _patch(image, x - 1, y)) * np.float32(0.5)
    dy = (_patch(image, x, y + 1) - _patch(image, x, y - 1)) * np.float32(0.5)
    return dx, dy


@inlined
def _refine(
    template: Any,
    dx: Any,
    dy: Any,
    weights: Any,
    error: Any,
    after: Floats,
    x: float,
    y: float,
    caution: float,
) -> tuple[float, float]:
    """Lucas-Kanade: how far from (x, y), where it leaves `error`, the template really lies in `after`.

    The worse the match, the shorter the steps, in proportion to `caution`.
    """
    dx, dy = dx - total(dx * weights), dy - total(dy * weights)  # which makes it blind to brightness
    weighted_dx, weighted_dy, weighted_error = dx * weights, dy * weights, error * weights
    damping = _DAMPING + caution * max(total(weighted_error * error) - total(weighted_error) ** 2, 0.0)
    xx, xy, yy = total(weighted_dx * dx) + damping, total(weighted_dx * dy), total(weighted_dy * dy) + damping
    inverse = 1 / (xx * yy - xy * xy)
    u, v = 0.0, 0.0
    for step in range(3):
        if step:
            error = _patch(after, x + u, y + v) - template
        along_x, along_y = total(error * weighted_dx), total(error * weighted_dy)
        du, dv = (yy * along_x - xy * along_y) * inverse, (xx * along_y - xy * along_x) * inverse
        u, v = u - du, v - dv
        if du * du + dv * dv < 0.03**2:
            break
    return u, v


@inlined
def _is_new(guesses: Floats, index: int) -> bool:
    for other in range(index):
        if (
            abs(guesses[index, 0] - guesses[other, 0]) + abs(guesses[index, 1] - guesses[other, 1])
            < _ALIKE_PIXELS
        ):
            return False
    return True


@inlined
def _match(
    before: Floats, after: Floats, x: float, y: float, guesses: Floats, count: int
) -> tuple[float, float]:
    """Refine the best of the first `count` guesses at the motion of a patch that lies on whole pixels."""
    top, left = int(y + _CORNER), int(x + _CORNER)
    template = read_8x8(before, top, left)
    u, v, least, error = 0.0, 0.0, math.inf, template
    for index in range(count):
        if _is_new(guesses, index):
            difference = _patch(after, x + guesses[index, 0], y + guesses[index, 1]) - template
            cost = _variance(difference)
            if cost < least:
                u, v, least, error = guesses[index, 0], guesses[index, 1], cost, difference
    dx = (read_8x8(before, top, left + 1) - read_8x8(before, top, left - 1)) * np.float32(0.5)
    dy = (read_8x8(before, top + 1, left) - read_8x8(before, top - 1, left)) * np.float32(0.5)
    du, dv = _refine(template, dx, dy, read_8x8(_WEIGHTS, 0, 0), error, after, x + u, y + v, 0.5)
    return u + du, v + dv


@inlined
def _squares(difference: Any) -> Any:
    """Each pixel's squared difference, less a change of lighting if the pixels all show the same one."""
    weighted = difference * read_8x8(_CORE_WEIGHTS, 0, 0)
    mean = total(weighted)
    difference = difference - np.float32(mean if mean * mean > 0.7 * total(weighted * difference) else 0.0)
    return difference * difference


@inlined
def _guess(guesses: Floats, index: int, field: Floats, row: int, column: int, factor: float) -> None:
    row, column = min(max(row, 0), field.shape[0] - 1), min(max(column, 0), field.shape[1] - 1)
    guesses[index, 0], guesses[index, 1] = field[row, column, 0] * factor, field[row, column, 1] * factor


@inlined
def _guess_from_coarser(guesses: Floats, field: Floats, x: float, y: float) -> None:
    """Fill guesses 0 to 3 from the patches around a point, in the field of a half-size image."""
    column, row = (x / 2 - 1.5) / SPACING, (y / 2 - 1.5) / SPACING
    near_column, near_row = math.floor(column + 0.5), math.floor(row + 0.5)
    far_column = near_column + (1 if column > near_column else -1)
    far_row = near_row + (1 if row > near_row else -1)
    _guess(guesses, 0, field, near_row, near_column, 2.0)
    _guess(guesses, 1, field, near_row, far_column, 2.0)
    _guess(guesses, 2, field, far_row, near_column, 2.0)
    _guess(guesses, 3, field, far_row, far_column, 2.0)


@compiled
def search_field(before: Floats, after: Floats, radius: int, field: Floats) -> None:
    """Fill `field` by trying every whole-pixel motion up to `radius`, which loses no small, fast object."""
    for row in range(field.shape[0]):
        for column in range(field.shape[1]):
            top, left = row * SPACING + MARGIN - 2, column * SPACING + MARGIN - 2
            template = read_8x8(before, top, left)
            least = math.inf
            for v in range(-radius, radius + 1):
                for u in range(-radius, radius + 1):
                    cost = _variance(read_8x8(after, top + v, left + u) - template)
                    cost = (cost + 1) * (1 + 0.03 * (abs(u) + abs(v)))  # in doubt, the shorter motion
                    if cost < least:
                        least, field[row, column, 0], field[row, column, 1] = cost, u, v


@compiled
def refine_field(before: Floats, after: Floats, coarser: Floats, field: Floats) -> None:
    """Update `field`, which holds the last frame's motion, from a coarser field and from neighbours."""
    rows, columns = field.shape[:2]
    guesses = np.empty((7, 2), np.float32)
    for side in (-1, 1):  # a good match spreads down and right, then up and left
        for step in range(rows * columns):
            row, column = divmod(step if side < 0 else rows * columns - 1 - step, columns)
            x, y = column * SPACING + 1.5, row * SPACING + 1.5
            first = 0
            if side < 0:
                _guess_from_coarser(guesses, coarser, x, y)
                first = 4
            _guess(guesses, first, field, row, column, 1.0)
            _guess(guesses, first + 1, field, row + side, column, 1.0)
            _guess(guesses, first + 2, field, row, column + side, 1.0)
            field[row, column, 0], field[row, column, 1] = _match(before, after, x, y, guesses, first + 3)


@compiled
def follow_points(before: Floats, after: Floats, coarser: Floats, points: Floats, previous: Floats) -> Floats:
    """The motion (points, 2) of each point, from its `previous` one (or NaN) and the half-size field.

    At an outline a patch holds two motions. Least squares would take the one with more contrast, so here
    the pixels vote, and those that lose are left out of the refinement.
    """
    motion = np.empty_like(points)
    guesses = np.empty((5, 2), np.float32)
    for point in range(len(points)):
        x, y = float(points[point, 0]), float(points[point, 1])
        _guess_from_coarser(guesses, coarser, x, y)
        guesses[4, 0], guesses[4, 1] = previous[point, 0], previous[point, 1]
        has_moved = not math.isnan(guesses[4, 0])
        template = _patch(before, x, y)
        dx, dy = _gradients(before, x, y)
        tolerance = (dx * dx + dy * dy) * np.float32(_SLIP) + np.float32(_TOLERANCE)

        u, v, least, error = 0.0, 0.0, math.inf, template
        for index in range(4 + has_moved):
            if not _is_new(guesses, index):
                continue
            guess_u, guess_v = guesses[index, 0], guesses[index, 1]
            difference = _patch(after, x + guess_u, y + guess_v) - template
            squares = _squares(difference)
            cost = total(squares / (squares + tolerance) * read_8x8(_CORE_WEIGHTS, 0, 0))
            if has_moved:
                cost += _INERTIA * min(abs(guess_u - guesses[4, 0]) + abs(guess_v - guesses[4, 1]), 2.0)
            if cost < least:
                u, v, least, error = guess_u, guess_v, cost, difference

        agreement = tolerance / (_squares(error) + tolerance)
        weights = read_8x8(_WEIGHTS, 0, 0) * agreement * agreement
        weights = weights * np.float32(1 / total(weights))
        du, dv = _refine(template, dx, dy, weights, error, after, x + u, y + v, 2.0)
        motion[point, 0], motion[point, 1] = u + du, v + dv
    return motion


@compiled
def compare_patches(before: Floats, after: Floats, points: Floats, motion: Floats) -> tuple[Floats, Floats]:
    """How much each point's patch changed as it moved, and the weight of that evidence.

    The change is 0 for none, and about 1 for unrelated patches whose contrast is well above noise. The
    weight is the patch's variance plus the square of its change of brightness: both are small for noise.
    """
    changes, weights = np.empty(len(points), np.float32), np.empty(len(points), np.float32)
    for point in range(len(points)):
        x, y = float(points[point, 0]), float(points[point, 1])
        old, new = _patch(before, x, y), _patch(after, x + motion[point, 0], y + motion[point, 1])
        variance, shift = _variance(old), total((new - old) * read_8x8(_WEIGHTS, 0, 0))
        changes[point] = _variance(new - old) / (variance + _variance(new) + _NOISE_VARIANCE)
        weights[point] = variance + shift * shift
    return changes, weights
