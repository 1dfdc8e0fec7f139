"""Frames that say which frame they are, as in `tests/odd_videos`.

Every upright frame is a grid of 8 x 6 cells, so it can be read at any size::

    row 0     orientation mark: two white cells at the left, the rest black
    rows 1-2  12 bits of frame index, then a 4-bit checksum
    row 3     the eight PATCHES
    row 4     moving stripes, to give the encoder some motion
    row 5     black
"""

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]

COLS, ROWS = 8, 6
SIZE = (320, 240)
PATCHES = np.array(
    [
        (220, 30, 30),
        (30, 220, 30),
        (30, 30, 220),
        (220, 220, 30),
        (30, 220, 220),
        (24, 24, 24),
        (128, 128, 128),
        (232, 232, 232),
    ],
    dtype=np.uint8,
)


def _checksum(index: int) -> int:
    return (index + (index >> 4) + (index >> 8) + 5) & 0xF


def draw_frame(index: int, size: tuple[int, int] = SIZE) -> Frame:
    """Return upright RGB frame number `index` (0-4095) at (width, height)."""
    width, height = size
    cells = np.zeros((ROWS, COLS, 3), dtype=np.uint8)
    cells[0, :2] = 255
    word = index << 4 | _checksum(index)
    cells[1:3] = (word >> np.arange(15, -1, -1) & 1).reshape(2, COLS, 1) * 255
    cells[3] = PATCHES
    rows = np.arange(height) * ROWS // height
    frame: Frame = cells[:, np.arange(width) * COLS // width][rows]
    stripes = 128 + 90 * np.sin((np.arange(width) + 3 * index) / 9)
    frame[rows == 4] = stripes.astype(np.uint8)[:, None]
    return frame


def _cells(frame_rgb: Frame) -> NDArray[np.float64]:
    """Return the mean colour of the middle of each cell, as (ROWS, COLS, 3)."""
    height, width = frame_rgb.shape[:2]
    inner = np.linspace(0.3, 0.7, 5)
    ys = ((np.arange(ROWS)[:, None] + inner) * height / ROWS).astype(int).ravel()
    xs = ((np.arange(COLS)[:, None] + inner) * width / COLS).astype(int).ravel()
    samples = frame_rgb[np.ix_(ys, xs)].reshape(ROWS, 5, COLS, 5, 3)
    return np.asarray(samples.mean(axis=(1, 3)), dtype=np.float64)


def is_upright(frame_rgb: Frame) -> bool:
    """Tell whether the orientation mark is where it was drawn."""
    lit = _cells(frame_rgb).mean(axis=2) > 127
    return bool(lit[0, :2].all() and not lit[0, 2:].any() and not lit[5].any())


def read_index(frame_rgb: Frame) -> int:
    """Return the index shown by an (H, W, 3) frame; -1 if not upright or garbled."""
    if not is_upright(frame_rgb):
        return -1
    bits = _cells(frame_rgb)[1:3].mean(axis=2).ravel() > 127
    word = int(bits @ (1 << np.arange(15, -1, -1)))
    return word >> 4 if word & 0xF == _checksum(word >> 4) else -1


def colour_error(frame_rgb: Frame, *, gray: bool = False) -> float:
    """Return the worst patch error (0-255 scale) in an upright RGB frame."""
    want = PATCHES.astype(np.float64)
    if gray:
        want = (want @ np.array([0.299, 0.587, 0.114]))[:, None]
    return float(np.abs(_cells(frame_rgb)[3] - want).max())
