"""Tone mapping of HLG and PQ pictures (ITU-R BT.2100) to standard range.

HDR's reference white, 203 cd/m² by ITU-R BT.2408, becomes SDR's white. What an SDR picture could hold
keeps its brightness up to a knee, and all above the knee is squeezed into the room that is left. The
curve is fixed, so a frame's result never depends on the frames around it.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ...artifacts.stages import Frame

_WHITE_NITS = 203.0
_HLG_PEAK_NITS = 1000.0  # the reference display, whose system gamma is 1.2
_KNEE = 0.8  # in linear light, with white at 1: code 232
_STRIP_PIXELS = 1 << 16  # keeps the float copies in the processor's cache
_BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]], dtype=np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.660491, -0.587641, -0.072850], [-0.124550, 1.132900, -0.008349], [-0.018151, -0.100579, 1.118730]],
    dtype=np.float32,
)


def tone_map(signal: NDArray[np.uint16], *, hlg: bool, wide_gamut: bool) -> Frame:
    """signal: (height, width, 3) full-range R'G'B', in HLG or else PQ. Returns BT.709 for gamma 2.4."""
    picture = np.empty(signal.shape, dtype=np.uint8)
    rows = max(1, _STRIP_PIXELS // signal.shape[1])
    for top in range(0, len(signal), rows):
        light = (_hlg_table() if hlg else _pq_table()).take(signal[top : top + rows])
        gain = np.float32(1)
        if hlg:  # the OOTF, from scene light to display light
            gain = cv2.transform(light, _BT2020_LUMINANCE) ** np.float32(0.2) * (_HLG_PEAK_NITS / _WHITE_NITS)
        if wide_gamut:
            light = np.maximum(cv2.transform(light, _BT2020_TO_BT709), 0)
        # One factor for all three channels, so that a highlight keeps its hue.
        peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]) * gain
        over = np.maximum(peak - _KNEE, 0)
        gain = gain * (_KNEE + over * (1 - _KNEE) / (over + 1 - _KNEE)) / (_KNEE + over)
        # The table is indexed by the square root, for fine steps near black.
        roots = np.sqrt(light * cv2.merge([gain, gain, gain])) * 65535
        picture[top : top + rows] = _sdr_table().take(roots.astype(np.uint16))
    return picture


@cache
def _pq_table() -> NDArray[np.float32]:
    """The PQ EOTF for each 16-bit code, with reference white at 1."""
    m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
    root = np.linspace(0, 1, 65536) ** (1 / m2)
    nits = 10000 * (np.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1)
    return (nits / _WHITE_NITS).astype(np.float32)


@cache
def _hlg_table() -> NDArray[np.float32]:
    """The inverse HLG OETF for each 16-bit code: scene light from 0 to 1."""
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    code = np.linspace(0, 1, 65536)
    return np.where(code <= 0.5, code**2 / 3, (np.exp((code - c) / a) + b) / 12).astype(np.float32)


@cache
def _sdr_table() -> NDArray[np.uint8]:
    """The inverse of BT.1886's EOTF, by the square root of the light."""
    return (255 * np.linspace(0, 1, 65536) ** (2 / 2.4)).round().astype(np.uint8)
