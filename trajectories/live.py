"""The tracks that are still being followed."""

import numpy as np
from numpy.typing import NDArray

from .patches import Floats
from .settings import STEPS


class LiveTracks:
    """A row for each track, oldest first."""

    def __init__(self) -> None:
        self.heads: Floats = np.zeros((0, 2), np.float32)
        self.last_steps: Floats = np.zeros((0, 2), np.float32)  # NaN before the first
        self.doubted: NDArray[np.bool_] = np.zeros(0, bool)  # its patch has once matched badly
        self.own_motion: Floats = np.zeros(0, np.float32)  # above 0 if it does not just follow the camera
        self._ages: NDArray[np.intp] = np.zeros(0, np.intp)
        self._paths: Floats = np.zeros((0, STEPS + 1, 2), np.float32)

    def add(self, points: Floats) -> None:
        self.heads = np.concatenate([self.heads, points])
        self.last_steps = np.concatenate([self.last_steps, np.full_like(points, np.nan)])
        self.doubted = np.concatenate([self.doubted, np.zeros(len(points), bool)])
        self.own_motion = np.concatenate([self.own_motion, np.zeros(len(points), np.float32)])
        self._ages = np.concatenate([self._ages, np.zeros(len(points), np.intp)])
        self._paths = np.concatenate([self._paths, np.repeat(points[:, None], STEPS + 1, axis=1)])

    def select(self, mask: NDArray[np.bool_]) -> None:
        if not mask.all():
            for name, column in vars(self).items():
                setattr(self, name, column.compress(mask, axis=0))

    def move(self, motion: Floats) -> None:
        self.heads, self.last_steps = self.heads + motion, motion
        self._ages += 1
        # As complex numbers, x and y are scattered together, which is several times as fast.
        slots = np.arange(len(self._ages)) * (STEPS + 1) + self._ages
        self._paths.view(np.complex64).put(slots, self.heads.view(np.complex64))

    def pop_finished(self) -> tuple[Floats, Floats]:
        """Remove the full-length tracks. Returns their paths, and their `own_motion`."""
        count = np.count_nonzero(self._ages == STEPS)
        finished = self._paths[:count], self.own_motion[:count]
        for name, column in vars(self).items():
            setattr(self, name, column[count:])
        return finished
