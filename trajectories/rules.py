"""Where tracks start and end, and which finished ones are kept (Wang et al., 2011)."""

import numpy as np
from numpy.typing import NDArray

from .patches import Floats
from .settings import CELL_PIXELS
from .texture import smaller_eigenvalues

MIN_SPREAD_PIXELS = 3**0.5
JUMP_PIXELS, JUMP_SHARE = 20, 0.7
CUT_CHANGE, MAX_VOTE = 0.3, 400.0


def seeds(gray: NDArray[np.uint8], taken: Floats, min_texture: float) -> Floats:
    """The centres (n, 2), as x, y, of the textured cells that hold none of the points `taken`."""
    rows, columns = gray.shape[0] // CELL_PIXELS, gray.shape[1] // CELL_PIXELS
    centre = CELL_PIXELS // 2
    texture = smaller_eigenvalues(gray)
    free = np.zeros((rows + 1, columns + 1), bool)  # points may lie in the part cells at the far edges
    at_centres = texture[centre::CELL_PIXELS, centre::CELL_PIXELS][:rows, :columns]
    free[:rows, :columns] = at_centres > min_texture * texture.max()
    x, y = (taken / CELL_PIXELS).astype(np.intp).T
    free[y, x] = False
    y, x = np.divmod(np.flatnonzero(free), columns + 1)
    return np.stack([x, y], axis=1, dtype=np.float32) * CELL_PIXELS + centre


def is_cut(changes: Floats, weights: Floats, before: Floats, after: Floats, jump_cut_share: float) -> bool:
    """Whether most of the points' patches are unlike those that the flow found for them.

    Votes are weighted, or noise on a plain wall would look like a cut. The limit on a vote keeps a logo
    or a subtitle from hiding one. If the small pictures `before` and `after` correlate, a cut takes
    `jump_cut_share` of the votes.
    """
    votes = np.minimum(weights, MAX_VOTE)
    changed, everything = votes.compress(changes > CUT_CHANGE).sum(), votes.sum()
    if changed <= everything / 2:
        return False
    covariance = np.mean((before - before.mean()) * (after - after.mean()))
    return bool(changed > everything * jump_cut_share or covariance <= before.std() * after.std() / 2)


def is_plausible(paths: Floats, max_spread: float) -> NDArray[np.bool_]:
    """Which of `paths` (n, 16, 2) are neither static nor erratic, and make no sudden jump."""
    x, y = np.ascontiguousarray(paths.transpose(2, 1, 0))
    spread = np.maximum(x.std(axis=0), y.std(axis=0))
    steps = np.hypot(np.diff(x, axis=0), np.diff(y, axis=0))
    longest = steps.max(axis=0)
    jumps = (longest > JUMP_PIXELS) & (longest > JUMP_SHARE * steps.sum(axis=0))
    return (spread >= MIN_SPREAD_PIXELS) & (spread <= max_spread) & ~jumps
