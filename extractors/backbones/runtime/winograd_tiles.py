"""Winograd's two transforms as compiled loops, each one pass over the memory. See `winograd.py`.

Images are (images, height, width, channels). Spectra are (images, tiles, 6, 6, channels), and hold each
image's tiles from `first_tile` on, numbered row by row. The innermost loops run over the channels, which
the compiler turns into vector instructions.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_2, _4, _5, _8 = np.float32(2), np.float32(4), np.float32(5), np.float32(8)  # or the sums would be float64
_IMAGES, _SPECTRA = "float32[:, :, :, ::1]", "float32[:, :, :, :, ::1]"


def _compiled(*types: str) -> Callable[[Callable[..., None]], Any]:
    """Compiles at import, so that the seconds do not count against the first video's time limit."""
    signature = f"void({', '.join(types)})"

    def compile_now(function: Callable[..., None]) -> Any:
        try:
            return numba.njit(signature, cache=True, nogil=True)(function)
        except RuntimeError:  # neither the install folder nor the user's cache folder can be written
            return numba.njit(signature, nogil=True)(function)

    return compile_now


@numba.njit(inline="always")
def _spread(d: Floats, out: Floats) -> None:
    """out = B' d, from 6 rows to 6."""
    for c in range(d.shape[1]):
        d0, d1, d2, d3, d4, d5 = d[0, c], d[1, c], d[2, c], d[3, c], d[4, c], d[5, c]
        out[0, c] = _4 * d0 - _5 * d2 + d4
        out[1, c] = (d4 - _4 * d2) + (d3 - _4 * d1)
        out[2, c] = (d4 - _4 * d2) - (d3 - _4 * d1)
        out[3, c] = (d4 - d2) + _2 * (d3 - d1)
        out[4, c] = (d4 - d2) - _2 * (d3 - d1)
        out[5, c] = _4 * d1 - _5 * d3 + d5


@numba.njit(inline="always")
def _gather(m: Floats, out: Floats) -> None:
    """out = A' m, from 6 rows to 4."""
    for c in range(m.shape[1]):
        m0, m1, m2, m3, m4, m5 = m[0, c], m[1, c], m[2, c], m[3, c], m[4, c], m[5, c]
        out[0, c] = m0 + (m1 + m2) + (m3 + m4)
        out[1, c] = (m1 - m2) + _2 * (m3 - m4)
        out[2, c] = (m1 + m2) + _4 * (m3 + m4)
        out[3, c] = (m1 - m2) + _8 * (m3 - m4) + m5


@_compiled(_IMAGES, "intp", _SPECTRA)
def to_spectra(images: Floats, first_tile: int, spectra: Floats) -> None:
    """Fill `spectra` with B' d B of each tile d, which reads zeros outside the image."""
    count, height, width, channels = images.shape
    patch, half = np.empty((6, 6, channels), np.float32), np.empty((6, 6, channels), np.float32)
    for image in range(count):
        for tile in range(spectra.shape[1]):
            row, column = divmod(first_tile + tile, (width + 3) // 4)
            for i in range(6):
                for j in range(6):
                    y, x = 4 * row - 1 + i, 4 * column - 1 + j
                    if 0 <= y < height and 0 <= x < width:
                        for c in range(channels):
                            patch[i, j, c] = images[image, y, x, c]
                    else:
                        for c in range(channels):
                            patch[i, j, c] = 0
            _spread(patch.reshape(6, 6 * channels), half.reshape(6, 6 * channels))
            for i in range(6):
                _spread(half[i], spectra[image, tile, i])


@_compiled(_SPECTRA, "intp", "float32[::1]", "boolean", "boolean", _IMAGES)
def from_spectra(
    spectra: Floats, first_tile: int, bias: Floats, add: bool, relu: bool, images: Floats
) -> None:
    """Write A' m A + bias of each tile m to `images`; with `add`, on top of what is there."""
    count, height, width, channels = images.shape
    half, line = np.empty((4, 6, channels), np.float32), np.empty((4, channels), np.float32)
    floor = np.float32(0 if relu else -np.inf)
    for image in range(count):
        for tile in range(spectra.shape[1]):
            row, column = divmod(first_tile + tile, (width + 3) // 4)
            _gather(spectra[image, tile].reshape(6, 6 * channels), half.reshape(4, 6 * channels))
            for i in range(min(4, height - 4 * row)):
                _gather(half[i], line)
                for j in range(min(4, width - 4 * column)):
                    pixel = images[image, 4 * row + i, 4 * column + j]
                    if add:
                        for c in range(channels):
                            line[j, c] += pixel[c]
                    for c in range(channels):
                        value = line[j, c] + bias[c]
                        pixel[c] = floor if value < floor else value  # NaN stays NaN
