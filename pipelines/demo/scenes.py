"""Generated videos of coloured shapes on a patterned ground, whose contents are known exactly."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from ...artifacts.stages import Frame

WIDTH, HEIGHT, FRAMES, FPS = 256, 192, 25, 12
RADIUS = 35  # pixels from a thing's centre to its furthest point
_MARGIN = RADIUS + 2  # leaves room for a soft edge, and a shift by part of a pixel

COLOURS = {
    "red": (225, 40, 40),
    "blue": (45, 85, 235),
    "yellow": (250, 220, 40),
    "white": (245, 245, 245),
    "purple": (165, 60, 200),
    "orange": (250, 135, 25),
}
# Each ground's colour, and the size of its grain across and down, in pixels.
GROUNDS = {"grass": ((75, 130, 65), 2, 6), "sand": ((190, 170, 130), 2, 2), "water": ((70, 135, 155), 14, 3)}


def _outline(radii: Sequence[float], turns: Sequence[float] | None = None) -> NDArray[np.float64]:
    """Corners at these distances from the centre, clockwise from the top, by default evenly spread."""
    angles = 2 * np.pi * (np.arange(len(radii)) / len(radii) if turns is None else np.array(turns))
    return np.stack([np.sin(angles), -np.cos(angles)], 1) * np.array(radii)[:, None]


SHAPES = {
    "ball": _outline([0.85] * 48),
    "box": _outline([1] * 4, [1 / 8, 3 / 8, 5 / 8, 7 / 8]),
    "star": _outline([1, 0.55] * 5),
    "cross": _outline([1, 0.55, 1] * 4, [(arm + part) / 4 for arm in range(4) for part in (0.25, 0.5, 0.75)]),
    "triangle": _outline([1, 1, 1], [0, 0.36, 0.64]),
    "diamond": _outline([1, 0.85] * 2),
}


@dataclass(frozen=True)
class Thing:
    colour: str
    shape: str
    centres: NDArray[np.float64]  # (frames, 2) as x, y


@dataclass(frozen=True)
class Scene:
    ground: str
    things: list[Thing]
    seed: int  # of the patterns

    def frames(self) -> Iterator[Frame]:
        random = np.random.default_rng(self.seed)
        colour, across, down = GROUNDS[self.ground]
        ground = np.array(colour, np.float32) * (1 + 0.07 * _grain(random, WIDTH, HEIGHT, across, down))
        ground = ground.clip(0, 255).astype(np.uint8)
        sprites = [_sprite(random, thing) for thing in self.things]
        for index in range(FRAMES):
            frame = ground.copy()
            for thing, sprite in zip(self.things, sprites, strict=True):
                side = len(sprite)
                fraction, corner = np.modf(thing.centres[index] - side // 2)
                placed = cv2.warpAffine(sprite, np.column_stack([np.eye(2), fraction]), (side, side))
                x, y = corner.astype(int)
                under = frame[y : y + side, x : x + side]
                under[:] = (under * (1 - placed[..., 3:]) + placed[..., :3]).clip(0, 255).round()
            yield frame

    def write(self, path: Path) -> None:
        codec, options = ("libx264", {"crf": "16", "preset": "superfast"})
        if codec not in av.codecs_available:  # as in a build of FFmpeg without GPL parts
            codec, options = "mpeg4", {"b": "1M"}
        with av.open(f"file:{path}", "w", format="mp4") as container:
            stream = container.add_stream(codec, rate=FPS, options=options | {"threads": "1"})
            assert isinstance(stream, av.VideoStream)
            encoder = stream.codec_context
            encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
            for frame in self.frames():
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
            container.mux(stream.encode())


def random_scene(
    random: np.random.Generator,
    ground: str,
    moving: Sequence[tuple[str, str]],
    still: Sequence[tuple[str, str]] = (),
) -> Scene:
    """Up to three things, each a colour and a shape. They move in straight lines, and never touch."""
    low, high = _MARGIN, np.array([WIDTH, HEIGHT]) - _MARGIN - 1
    looks = [*moving, *still]
    while True:
        starts = random.uniform(low, high, (len(looks), 2))
        headings = random.uniform(0, 2 * np.pi, len(looks))
        speeds = random.uniform(1.5, 2.6, len(looks)) * (np.arange(len(looks)) < len(moving))
        steps = np.stack([np.cos(headings), np.sin(headings)], 1) * speeds[:, None]
        paths = starts[:, None] + steps[:, None] * np.arange(FRAMES)[:, None]
        gaps = (np.linalg.norm(one - other, axis=1).min() for one, other in itertools.combinations(paths, 2))
        if ((paths >= low) & (paths <= high)).all() and all(gap > 2.2 * RADIUS for gap in gaps):
            things = [Thing(*look, path) for look, path in zip(looks, paths, strict=True)]
            return Scene(ground, things, int(random.integers(2**32)))


def _grain(
    random: np.random.Generator, width: int, height: int, across: int, down: int
) -> NDArray[np.float32]:
    """Smooth noise with a spread of about 1: (height, width, 1)."""
    coarse = random.standard_normal((height // down + 1, width // across + 1), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC).astype(np.float32)[..., None]


def _sprite(random: np.random.Generator, thing: Thing) -> NDArray[np.float32]:
    """RGB times opacity, then opacity. It is mottled, since no point can be tracked on a flat colour."""
    side, bits = 2 * _MARGIN + 1, 4
    mask = np.zeros((side, side), np.uint8)
    corners = ((SHAPES[thing.shape] * RADIUS + side // 2) * 2**bits).round().astype(np.int32)
    cv2.fillPoly(mask, [corners], (255,), cv2.LINE_AA, bits)
    opacity = mask[..., None].astype(np.float32) / 255
    paint = np.array(COLOURS[thing.colour], np.float32) * (0.92 + 0.07 * _grain(random, side, side, 4, 4))
    return np.concatenate([paint * opacity, opacity], 2, dtype=np.float32)
