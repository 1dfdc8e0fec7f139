"""Tracks and their clusters' boxes, drawn over frames."""

import colorsys

import cv2
import numpy as np

from ..artifacts.records import Clusters, Tracks
from ..artifacts.stages import Frame
from .settings import STEPS

Colour = tuple[int, int, int]

_GREY, _BLACK, _WHITE = (170, 170, 170), (0, 0, 0), (255, 255, 255)
_TAIL_STEPS = 8  # whole tracks would hide the picture
_BRIGHTNESS = 0.7  # of the frame, so that the colours stand out
_FRACTION_BITS = 3
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.42


def cluster_colour(label: int) -> Colour:
    """RGB, and grey for -1. Steps of the golden ratio keep the hues of the largest clusters far apart."""
    if label < 0:
        return _GREY
    red, green, blue = colorsys.hsv_to_rgb((0.3 + 0.618034 * label) % 1, 0.85 - 0.3 * (label // 8 % 2), 255)
    return round(red), round(green), round(blue)


class Overlay:
    """Draws on the frames of one video, at `size` (width, height)."""

    def __init__(self, tracks: Tracks, clusters: Clusters, size: tuple[int, int]) -> None:
        self._tracks, self._clusters, self._size = tracks, clusters, size
        self._zoom = np.divide(size, (tracks.width, tracks.height))
        self._order = np.argsort(tracks.start_frames, kind="stable")
        self._starts = tracks.start_frames[self._order]

    def draw(self, index: int, frame: Frame, title: str) -> Frame:
        """A new picture of frame `index`, with the tracks and boxes that are alive in it."""
        method = cv2.INTER_AREA if self._size[0] < frame.shape[1] else cv2.INTER_LINEAR
        resized = cv2.resize(frame, self._size, interpolation=method)
        picture = np.asarray(cv2.convertScaleAbs(resized, alpha=_BRIGHTNESS), np.uint8)
        self._draw_tracks(picture, index)
        self._draw_boxes(picture, index)
        _write(picture, title, 0, self._size[1], _WHITE, _BLACK)
        return picture

    def _draw_tracks(self, picture: Frame, index: int) -> None:
        low, high = np.searchsorted(self._starts, [index - STEPS, index + 1])
        alive = self._order[low:high]
        ages = np.maximum(index - self._starts[low:high, None] - np.arange(_TAIL_STEPS + 1), 0)
        tails = (self._tracks.points[alive[:, None], ages] + 0.5) * self._zoom - 0.5
        tails = (tails * 2**_FRACTION_BITS).round().astype(np.int32)
        labels = self._clusters.labels[alive]
        for label in np.unique(labels):
            own, colour = tails[labels == label], cluster_colour(int(label))
            cv2.polylines(picture, list(own), False, colour, 1, cv2.LINE_AA, _FRACTION_BITS)
            cv2.polylines(
                picture, list(own[:, :1].repeat(2, 1)), False, colour, 2, cv2.LINE_AA, _FRACTION_BITS
            )

    def _draw_boxes(self, picture: Frame, index: int) -> None:
        boxes = self._clusters.boxes
        for label in np.flatnonzero((boxes[:, 2] <= index) & (index <= boxes[:, 5]))[::-1].tolist():
            corners = boxes[label].reshape(2, 3)[:, :2] * self._zoom
            corner, opposite = np.minimum(corners, np.subtract(self._size, 1)).round().astype(int).tolist()
            cv2.rectangle(picture, corner, opposite, cluster_colour(label), 1)
            _write(picture, str(label), corner[0], corner[1], _BLACK, cluster_colour(label))


def _write(picture: Frame, text: str, x: int, y: int, ink: Colour, paper: Colour) -> None:
    """Write on a label whose top left corner is as near to (x, y) as the picture allows."""
    (width, height), _ = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
    x, y = max(min(x, picture.shape[1] - width - 5), 0), max(min(y, picture.shape[0] - height - 6), 0)
    cv2.rectangle(picture, (x, y), (x + width + 4, y + height + 5), paper, cv2.FILLED)
    cv2.putText(picture, text, (x + 2, y + height + 1), _FONT, _FONT_SCALE, ink, 1, cv2.LINE_AA)
