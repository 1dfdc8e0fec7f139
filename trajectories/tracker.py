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
from .live import LiveTracks
from .patches import Floats, compare_patches
from .rules import is_cut, is_plausible, seeds
from .settings import STEPS, TrackSettings

DOUBTFUL_CHANGE, SWERVE_PIXELS = 0.2, 3.0
MIN_OWN_STEP_PIXELS = 1.0
SLOWEST_STEP_PIXELS = 0.35  # a steady track any slower is static
PRECISION_PIXELS = 1 / 8  # finer than any flow is right, and points on a binary grid compress well


class TrackStage:
    """A `VideoStage` that wants every frame, and holds only the last one, in grey."""

    def __init__(self, settings: TrackSettings, version: int = TrackSettings.VERSION) -> None:
        self._settings, self._version = settings, version
        self._reset()

    def _reset(self) -> None:
        self._begin_shot()
        self._before: Picture | None = None
        self._frame_count = 0
        self._source_size = self._size = (0, 0)  # as width, height
        self._scale = 1.0
        # A bytearray grows in place, where joining a list of arrays would double the peak memory.
        self._points = bytearray()
        self._counts: list[int] = []  # of the tracks kept, by start frame

    def _begin_shot(self) -> None:
        self._flow = FLOWS[self._settings.flow]()
        self._live = LiveTracks()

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
        self._live.add(seeds(picture.gray, self._live.heads, self._flow.min_texture))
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
        live = self._live
        if not len(live.heads):
            return
        motion = self._flow.motion(before, after, live.heads, live.last_steps)
        changes, weights = compare_patches(before.levels[0], after.levels[0], live.heads, motion)
        small = before.levels[-1], after.levels[-1]
        if self._settings.end_at_cuts and is_cut(changes, weights, *small, self._flow.jump_cut_share):
            self._begin_shot()
            return
        x, y = (live.heads + motion).T
        width, height = self._size
        alive = (x > 0) & (x < width) & (y > 0) & (y < height)
        if self._flow.checks_patches:
            # A point that has been covered matches badly for a while, and then goes off with what covers it.
            live.doubted |= changes > DOUBTFUL_CHANGE
            alive &= ~(live.doubted & (_lengths(motion - live.last_steps) > SWERVE_PIXELS))
        live.select(alive)
        motion, changes = motion.compress(alive, axis=0), changes.compress(alive)
        if self._settings.remove_camera:
            self._note_own_motion(before, after, motion, changes)
        live.move(motion)

    def _note_own_motion(self, before: Picture, after: Picture, motion: Floats, changes: Floats) -> None:
        live = self._live

        def excess(chosen: NDArray[np.intp], other: Floats) -> Floats:
            """Above 0 where another motion fits these points clearly worse than the one found."""
            rival, _ = compare_patches(
                before.levels[0], after.levels[0], live.heads.take(chosen, axis=0), other
            )
            return np.float32(-1.5) * changes[chosen] + rival - np.float32(0.01)

        def have_moved(chosen: NDArray[np.intp]) -> NDArray[np.bool_]:
            return excess(chosen, np.zeros((len(chosen), 2), np.float32)) > 0

        trusted = changes < DOUBTFUL_CHANGE
        camera = camera_motion(
            live.heads, motion, trusted, *self._size, have_moved if self._version > 1 else None
        )
        own = _lengths(motion - camera)
        if not self._flow.checks_patches:
            live.own_motion += own > MIN_OWN_STEP_PIXELS
            return
        # The pixel allows for a misjudged camera. Behind a still one, it would only lose slow objects.
        moving = np.flatnonzero(own > np.minimum(_lengths(camera) + SLOWEST_STEP_PIXELS, MIN_OWN_STEP_PIXELS))
        # Along an edge, on a plain surface or in noise, the camera's motion fits as well as the one found.
        live.own_motion[moving] += excess(moving, camera.take(moving, axis=0))

    def _keep(self, paths: Floats, own_motion: Floats) -> None:
        if self._settings.remove_camera:
            paths = paths[own_motion > 0]
        paths = paths[is_plausible(paths, self._settings.max_spread_pixels)]
        source = np.array(self._source_size)
        grid = PRECISION_PIXELS * 2 ** math.floor(math.log2(1 / self._scale))
        points = (paths + 0.5) * (source / self._size) - 0.5  # whole numbers are the centres of pixels
        points = np.minimum((points / grid).round() * grid, source - grid)
        self._points += points.astype(np.float32).tobytes()
        self._counts.append(len(points))


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(vectors[:, 0] ** 2 + vectors[:, 1] ** 2)
