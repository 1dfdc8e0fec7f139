"""Dense trajectories from a stream of frames."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ..artifacts.errors import InputError, VideoError
from ..artifacts.records import Tracks
from ..artifacts.stages import Frame, Timeline
from .camera import camera_motion
from .flows import FLOWS, Picture
from .patches import Floats, mismatch
from .rules import is_plausible, seeds
from .settings import STEPS, TrackSettings

NOISE_VARIANCE = 8.0  # grey levels squared
CUT_MISMATCH = 0.3  # a cut is where more than half of the points' patches change by this much
MIN_OWN_STEP_PIXELS = 1.0
PRECISION_PIXELS = 1 / 8  # finer than any flow is right, and points on a binary grid compress well


class TrackStage:
    """A `VideoStage` that wants every frame, and holds only the last one, in grey."""

    def __init__(self, settings: TrackSettings) -> None:
        self._settings = settings
        self._reset()

    def _reset(self) -> None:
        self._flow = FLOWS[self._settings.flow]()
        self._before: Picture | None = None
        self._frame_count = 0
        self._source_size = self._size = (0, 0)  # as width, height
        self._scale = 1.0
        self._live = _LiveTracks()
        # A bytearray grows in place, where joining a list of arrays would double the peak memory.
        self._points = bytearray()
        self._counts: list[int] = []  # of the tracks kept, by start frame

    def begin(self, timeline: Timeline) -> Sequence[int]:
        if timeline.duration_seconds > self._settings.max_seconds:
            raise VideoError(
                f"it lasts {timeline.duration_seconds:.1f} s, and tracking stops at "
                f"{self._settings.max_seconds:g} s; raise max_seconds under [tracking] in --config"
            )
        self._reset()
        return range(timeline.frame_count)

    def feed(self, index: int, frame: Frame) -> None:
        picture = self._picture(index, frame)
        if self._before is not None:
            self._advance(self._before, picture)
        if self._frame_count >= STEPS:
            self._keep(*self._live.pop_finished())
        self._live.add(seeds(picture.gray, self._live.heads))
        self._before = picture
        self._frame_count += 1

    def finish(self) -> Tracks:
        points = np.frombuffer(self._points, np.float32).reshape(-1, STEPS + 1, 2)
        starts = np.repeat(np.arange(len(self._counts), dtype=np.int32), self._counts)
        tracks = Tracks(points, starts, self._frame_count, *self._source_size, self._scale)
        self._reset()
        return tracks

    def _picture(self, index: int, frame: Frame) -> Picture:
        frame = np.asarray(frame)
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise InputError(
                f"frame {index} is {frame.dtype} of shape {frame.shape}; "
                "tracking takes uint8 RGB of shape (height, width, 3)"
            )
        if self._before is None:
            self._source_size = width, height = frame.shape[1], frame.shape[0]
            self._scale = min(1.0, self._settings.short_side / min(width, height))
            self._size = round(width * self._scale), round(height * self._scale)
        gray = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        if gray.shape[::-1] != self._size:
            gray = cv2.resize(gray, self._size, interpolation=cv2.INTER_AREA)
        return Picture(np.asarray(gray, np.uint8))

    def _advance(self, before: Picture, after: Picture) -> None:
        heads = self._live.heads
        if not len(heads):
            return
        motion = self._flow.motion(before, after, heads)
        change = mismatch(before.levels[0], after.levels[0], heads, motion, NOISE_VARIANCE)
        if self._settings.end_at_cuts and np.count_nonzero(change > CUT_MISMATCH) > len(heads) / 2:
            self._live = _LiveTracks()
            return
        x, y = (heads + motion).T
        width, height = self._size
        alive = (x > 0) & (x < width) & (y > 0) & (y < height) & (change <= self._flow.max_mismatch)
        self._live.select(alive)
        motion = motion.compress(alive, axis=0)
        own = motion
        if self._settings.remove_camera:
            own = motion - camera_motion(self._live.heads, motion, width, height)
        self._live.move(motion, np.hypot(own[:, 0], own[:, 1]))

    def _keep(self, paths: Floats, longest_own_step: Floats) -> None:
        if self._settings.remove_camera:
            paths = paths[longest_own_step > MIN_OWN_STEP_PIXELS]
        paths = paths[is_plausible(paths)]
        source = np.array(self._source_size)
        grid = PRECISION_PIXELS * 2 ** math.floor(math.log2(1 / self._scale))
        points = (paths + 0.5) * (source / self._size) - 0.5  # whole numbers are the centres of pixels
        points = np.minimum((points / grid).round() * grid, source - grid)
        self._points += points.astype(np.float32).tobytes()
        self._counts.append(len(points))


class _LiveTracks:
    """The unfinished tracks, oldest first."""

    def __init__(self) -> None:
        self.heads: Floats = np.zeros((0, 2), np.float32)
        self._paths: Floats = np.zeros((0, STEPS + 1, 2), np.float32)
        self._ages: NDArray[np.intp] = np.zeros(0, np.intp)
        self._longest_own_step: Floats = np.zeros(0, np.float32)

    def add(self, points: Floats) -> None:
        self.heads = np.concatenate([self.heads, points])
        self._paths = np.concatenate([self._paths, np.repeat(points[:, None], STEPS + 1, axis=1)])
        self._ages = np.concatenate([self._ages, np.zeros(len(points), np.intp)])
        self._longest_own_step = np.concatenate([self._longest_own_step, np.zeros(len(points), np.float32)])

    def select(self, mask: NDArray[np.bool_]) -> None:
        self.heads, self._paths = self.heads.compress(mask, axis=0), self._paths.compress(mask, axis=0)
        self._ages, self._longest_own_step = self._ages[mask], self._longest_own_step[mask]

    def move(self, motion: Floats, own_step: Floats) -> None:
        self.heads = self.heads + motion
        self._ages += 1
        self._paths[np.arange(len(self._ages)), self._ages] = self.heads
        self._longest_own_step = np.maximum(self._longest_own_step, own_step)

    def pop_finished(self) -> tuple[Floats, Floats]:
        """Remove the full-length tracks. Returns their paths, and each one's longest step of its own."""
        count = np.count_nonzero(self._ages == STEPS)
        finished = self._paths[:count], self._longest_own_step[:count]
        self.heads, self._paths = self.heads[count:], self._paths[count:]
        self._ages, self._longest_own_step = self._ages[count:], self._longest_own_step[count:]
        return finished
