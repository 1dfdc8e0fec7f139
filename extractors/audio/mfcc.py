"""Mel-frequency cepstral coefficients (Davis and Mermelstein, 1980), with HTK's mel scale."""

import numpy as np
from numpy.typing import NDArray

RATE, WINDOW, HOP = 16_000, 400, 160  # samples: 25 ms, every 10 ms
BANDS, COEFFICIENTS = 40, 20
FLOOR = 1e-6  # of a band's power. Decibels count up from it, so that silence gives zeros


class Mfcc:
    """Stands where a loaded backbone would."""

    def __init__(self) -> None:
        self.provenance = {
            "backbone": "mfcc",
            "sample_rate": RATE,
            "window": WINDOW,
            "hop": HOP,
            "bands": BANDS,
        }
        self._taper = np.hanning(WINDOW + 1)[:-1]
        mels = np.linspace(0, 2595 * np.log10(1 + RATE / 2 / 700), BANDS + 2)
        corners, hertz = 700 * (10 ** (mels / 2595) - 1), np.fft.rfftfreq(WINDOW, 1 / RATE)
        self._filters = np.stack(
            [np.interp(hertz, corners[at : at + 3], [0, 1, 0]) for at in range(BANDS)], 1
        )
        angles = np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(COEFFICIENTS))
        self._cosines = np.cos(angles) / np.linalg.norm(np.cos(angles), axis=0)  # an orthonormal DCT-II

    def __call__(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """(windows, COEFFICIENTS), for each whole window of mono samples at `RATE`."""
        windows = np.lib.stride_tricks.sliding_window_view(samples, WINDOW)[::HOP]
        power = np.abs(np.fft.rfft(windows * self._taper)) ** 2 @ self._filters
        return (10 * np.log10(np.maximum(power / FLOOR, 1)) @ self._cosines).astype(np.float32)
