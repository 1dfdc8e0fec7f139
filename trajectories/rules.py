"""Where tracks start, and which finished ones are kept (Wang et al., 2011)."""

import cv2
import numpy as np
from numpy.typing import NDArray

from .patches import Floats
from .settings import CELL_PIXELS

MIN_TEXTURE = 0.001  # of the frame's largest smaller eigenvalue
MIN_SPREAD_PIXELS, MAX_SPREAD_PIXELS = 3**0.5, 50
JUMP_PIXELS, JUMP_SHARE = 20, 0.7


def seeds(gray: NDArray[np.uint8], taken: Floats) -> Floats:
    """The centres (n, 2), as x, y, of the textured cells that hold none of the points `taken`."""
    rows, columns = gray.shape[0] // CELL_PIXELS, gray.shape[1] // CELL_PIXELS
    centre = CELL_PIXELS // 2
    texture = cv2.cornerMinEigenVal(gray, 3, ksize=3)
    free = np.zeros((rows + 1, columns + 1), bool)  # points may lie in the part cells at the far edges
    at_centres = texture[centre::CELL_PIXELS, centre::CELL_PIXELS][:rows, :columns]
    free[:rows, :columns] = at_centres > MIN_TEXTURE * texture.max()
    x, y = (taken / CELL_PIXELS).astype(np.intp).T
    free[y, x] = False
    return (np.argwhere(free)[:, ::-1] * CELL_PIXELS + centre).astype(np.float32)


def is_plausible(paths: Floats) -> NDArray[np.bool_]:
    """Which of `paths` (n, 16, 2) are neither static nor erratic, and make no sudden jump."""
    x, y = np.ascontiguousarray(paths.transpose(2, 1, 0))
    spread = np.maximum(x.std(axis=0), y.std(axis=0))
    steps = np.hypot(np.diff(x, axis=0), np.diff(y, axis=0))
    longest = steps.max(axis=0)
    jumps = (longest > JUMP_PIXELS) & (longest > JUMP_SHARE * steps.sum(axis=0))
    return (spread >= MIN_SPREAD_PIXELS) & (spread <= MAX_SPREAD_PIXELS) & ~jumps
