"""Clips whose motion is known exactly: textured objects over a background, seen by a moving camera."""

from dataclasses import dataclass

import cv2
import numpy as np


def generated_texture(seed, size=480):
    """Coloured noise with detail at every scale, as photographs have."""
    rng = np.random.default_rng(seed)
    image = np.zeros((size, size, 3), np.float32)
    for grain in (2, 4, 8, 16, 40):
        noise = rng.normal(size=(size // grain, size // grain, 1)) + 0.5 * rng.normal(
            size=(size // grain,) * 2 + (3,)
        )
        image += grain**0.3 * cv2.resize(
            noise.astype(np.float32), (size, size), interpolation=cv2.INTER_CUBIC
        )
    return np.clip(128 + 45 * image / image.std(), 0, 255).astype(np.uint8)


@dataclass(frozen=True)
class Layer:
    """A texture in steady motion. With no radius it fills the frame, mirrored at its own edges."""

    texture: np.ndarray
    centre: tuple[float, float] = (160, 120)  # in frame 0
    velocity: tuple[float, float] = (0, 0)  # pixels a frame
    turn: float = 0  # degrees a frame
    zoom: float = 1  # factor a frame
    radius: float | None = None
    square: bool = False

    def pose(self, frame):
        """The 3×3 matrix from the layer's own coordinates, about its centre, to the frame's."""
        angle, scale = np.radians(self.turn * frame), self.zoom**frame
        cos, sin = scale * np.cos(angle), scale * np.sin(angle)
        x, y = np.add(self.centre, np.multiply(self.velocity, frame))
        return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])

    def covers(self, own):
        if self.radius is None:
            return np.ones(own.shape[:-1], bool)
        return np.linalg.norm(own, np.inf if self.square else 2, axis=-1) <= self.radius


def _apply(matrix, points):
    return points @ matrix[:2, :2].T + matrix[:2, 2]


@dataclass(frozen=True)
class Scene:
    """Layer 0 is the background, and later layers hide earlier ones."""

    layers: list[Layer]
    length: int = 24
    size: tuple[int, int] = (320, 240)
    noise: float = 0  # the standard deviation, in grey levels

    def frames(self):
        rng = np.random.default_rng(0)
        pixels = np.dstack(np.meshgrid(*map(np.arange, self.size))).astype(np.float32)
        for index in range(self.length):
            frame = np.zeros((*self.size[::-1], 3), np.uint8)
            for layer in self.layers:
                own = cv2.transform(pixels, np.linalg.inv(layer.pose(index))[:2])
                where = own + np.float32(layer.texture.shape[1::-1]) / 2
                painted = cv2.remap(
                    layer.texture, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
                )
                frame = cv2.copyTo(painted, layer.covers(own).view(np.uint8), frame)
            if self.noise:
                noise = self.noise * rng.standard_normal((*frame.shape[:2], 1), np.float32)
                frame = np.clip(frame + noise, 0, 255).astype(np.uint8)
            yield frame

    def truth(self, points, start_frames):
        """The layer on which each track starts, and how far its end is from that spot's true end."""
        owners, errors = np.zeros(len(points), int), np.zeros(len(points))
        for start in np.unique(start_frames):
            for number, layer in enumerate(self.layers):
                chosen = np.flatnonzero(start_frames == start)
                own = _apply(np.linalg.inv(layer.pose(start)), points[chosen, 0])
                chosen, own = chosen[layer.covers(own)], own[layer.covers(own)]
                owners[chosen] = number
                errors[chosen] = np.linalg.norm(
                    _apply(layer.pose(start + 15), own) - points[chosen, -1], axis=1
                )
        return owners, errors


def scenes(textures, noise=0):
    """Named scenes, made of four textures. In those named "pan…", only the camera moves."""
    back, a, b, c = textures
    still = Layer(back)
    layers = {
        "slow": [still, Layer(a, (110, 100), (1.3, 0.6), radius=50, square=True)],
        "medium": [still, Layer(a, (60, 70), (6.4, 2.7), radius=45, square=True)],
        "fast": [still, Layer(a, (10, 90), (10.3, 1.4), radius=50)],
        "fastest": [still, Layer(a, (20, 20), (10.6, 10.6), radius=50, square=True)],
        "turning": [still, Layer(a, (150, 120), (0.5, 0), turn=3, radius=65)],
        "small": [
            still,
            Layer(a, (50, 60), (4.2, 1.1), radius=14),
            Layer(b, (290, 190), (-8.5, -1), radius=18),
        ],
        "three": [
            still,
            Layer(a, (60, 55), (3.3, 0.4), radius=40, square=True),
            Layer(b, (260, 180), (-5.1, 0.7), radius=42),
            Layer(c, (60, 190), (0.8, -2.2), turn=-1.5, radius=36),
        ],
        "crossing": [
            still,
            Layer(a, (90, 110), (3.5, 0.5), radius=45),
            Layer(b, (235, 140), (-3, -0.4), radius=45),
        ],
        "followed": [
            Layer(back, velocity=(-3.4, 0.8)),
            Layer(a, (90, 80), (2.2, 1.1), radius=42, square=True),
            Layer(b, (240, 190), (0.5, -3.5), radius=38),
        ],
        "pan slow": [Layer(back, velocity=(1.6, -0.7))],
        "pan fast": [Layer(back, velocity=(-9.3, 3.2))],
        "pan and roll": [Layer(back, velocity=(2.5, 1), turn=0.6, zoom=1.004)],
    }
    return {name: Scene(stack, noise=noise) for name, stack in layers.items()}
