"""Matching 8×8 patches between two frames: the compiled loops of the default flow.

Images are float32 with a margin of `MARGIN` pixels on every side; coordinates leave the margin out.
A field (rows, columns, 2) holds the motion, as x and y, of patches `SPACING` pixels apart.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .blocks import read_8x8, total
from .compiling import compiled, inlined

Floats = NDArray[np.float32]

MARGIN = 8
SPACING = 4
_CORNER = MARGIN - 3.5  # from a patch's centre to its first pixel in the padded image
_DAMPING = 0.5  # in (grey levels a pixel)²: along a fainter gradient, a guess is mostly left as it is
_bell = np.exp(-((np.arange(8) - 3.5) ** 2) / (2 * 2.2**2))
_WEIGHTS = (np.outer(_bell, _bell) / _bell.sum() ** 2).astype(np.float32)


@inlined
def _patch(image: Floats, x: float, y: float) -> Any:
    """The patch centred on a point, interpolated bilinearly."""
    left, top = math.floor(x + _CORNER), math.floor(y + _CORNER)
    across, down = x + _CORNER - left, y + _CORNER - top
    upper = read_8x8(image, top, left) * (1 - across) + read_8x8(image, top, left + 1) * across
    lower = read_8x8(image, top + 1, left) * (1 - across) + read_8x8(image, top + 1, left + 1) * across
    return upper * (1 - down) + lower * down


@inlined
def _variance(block: Any) -> float:
    """Weighted towards the centre. Of a difference, it is a cost that ignores changes of brightness."""
    weighted = block * read_8x8(_WEIGHTS, 0, 0)
    return total(weighted * block) - total(weighted) ** 2


@inlined
def _match(
    before: Floats, after: Floats, x: float, y: float, guesses: Floats, count: int
) -> tuple[float, float]:
    """Take the best of the first `count` guesses at a point's motion, and refine it by Lucas-Kanade."""
    template = _patch(before, x, y)
    u, v, least = 0.0, 0.0, math.inf
    for index in range(count):
        guess_u, guess_v = guesses[index, 0], guesses[index, 1]
        if index > 0 and abs(guess_u - u) + abs(guess_v - v) < 0.25:
            continue
        cost = _variance(_patch(after, x + guess_u, y + guess_v) - template)
        if cost < least:
            u, v, least = guess_u, guess_v, cost

    weights = read_8x8(_WEIGHTS, 0, 0)
    dx = (_patch(before, x + 1, y) - _patch(before, x - 1, y)) * 0.5
    dy = (_patch(before, x, y + 1) - _patch(before, x, y - 1)) * 0.5
    dx, dy = dx - total(dx * weights), dy - total(dy * weights)
    weighted_dx, weighted_dy = dx * weights, dy * weights
    xx, xy, yy = total(weighted_dx * dx), total(weighted_dx * dy), total(weighted_dy * dy)
    damping = _DAMPING + 0.5 * least
    xx, yy = xx + damping, yy + damping
    inverse = 1 / (xx * yy - xy * xy)
    for _ in range(3):
        error = _patch(after, x + u, y + v) - template
        along_x, along_y = total(error * weighted_dx), total(error * weighted_dy)
        du, dv = (yy * along_x - xy * along_y) * inverse, (xx * along_y - xy * along_x) * inverse
        u, v = u - du, v - dv
        if du * du + dv * dv < 0.03**2:
            break
    return u, v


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
def follow_points(before: Floats, after: Floats, coarser: Floats, points: Floats) -> Floats:
    """The motion (points, 2) of each point, starting from the field of the half-size images."""
    motion = np.empty_like(points)
    guesses = np.empty((4, 2), np.float32)
    for index in range(len(points)):
        x, y = float(points[index, 0]), float(points[index, 1])
        _guess_from_coarser(guesses, coarser, x, y)
        motion[index, 0], motion[index, 1] = _match(before, after, x, y, guesses, 4)
    return motion


@compiled
def mismatch(before: Floats, after: Floats, points: Floats, motion: Floats, noise: float) -> Floats:
    """How much each point's patch changed as it moved: 0 for not at all, about 1 for unrelated patches.

    `noise` is a variance, in grey levels squared, below which changes count for little.
    """
    result = np.empty(len(points), np.float32)
    for index in range(len(points)):
        x, y = float(points[index, 0]), float(points[index, 1])
        old, new = _patch(before, x, y), _patch(after, x + motion[index, 0], y + motion[index, 1])
        result[index] = _variance(new - old) / (_variance(old) + _variance(new) + noise)
    return result
