"""How well each pixel can be told from its neighbours (Shi and Tomasi, 1994)."""

import cv2
import numpy as np
from numpy.typing import NDArray

from .compiling import compiled
from .patches import Floats


def smaller_eigenvalues(gray: NDArray[np.uint8]) -> Floats:
    """`cv2.cornerMinEigenVal(gray, 3, ksize=3)` up to a constant factor, in a fraction of its time."""
    dx, dy = (
        np.asarray(cv2.copyMakeBorder(gradient, 1, 1, 1, 1, cv2.BORDER_REFLECT_101), np.int16)
        for gradient in cv2.spatialGradient(gray)
    )
    return _eigenvalues(dx, dy)


@compiled
def _eigenvalues(dx: NDArray[np.int16], dy: NDArray[np.int16]) -> Floats:
    height, width = dx.shape[0] - 2, dx.shape[1] - 2
    result = np.empty((height, width), np.float32)
    # Sums over three rows. They are whole numbers below 2²⁴, so float32 holds them exactly.
    xx, xy, yy = (
        np.empty(width + 2, np.float32),
        np.empty(width + 2, np.float32),
        np.empty(width + 2, np.float32),
    )
    for y in range(height):
        for x in range(width + 2):
            a, b, c = np.float32(dx[y, x]), np.float32(dx[y + 1, x]), np.float32(dx[y + 2, x])
            d, e, f = np.float32(dy[y, x]), np.float32(dy[y + 1, x]), np.float32(dy[y + 2, x])
            xx[x], xy[x], yy[x] = a * a + b * b + c * c, a * d + b * e + c * f, d * d + e * e + f * f
        for x in range(width):
            across, down = xx[x] + xx[x + 1] + xx[x + 2], yy[x] + yy[x + 1] + yy[x + 2]
            mixed, gap = (xy[x] + xy[x + 1] + xy[x + 2]) * np.float32(2), across - down
            result[y, x] = across + down - np.sqrt(gap * gap + mixed * mixed)
    return result
