"""Frames of a video as small JPEG data addresses, for any page."""

import base64
from collections.abc import Callable, Iterable, Sequence

import cv2

from ...artifacts.stages import Frame, Timeline


class Thumbnails:
    """A video stage. `choose` takes the number of frames to the indices wanted; `side` is the longer one."""

    def __init__(self, choose: Callable[[int], Iterable[int]], side: int) -> None:
        self._choose, self._side = choose, side
        self.addresses: dict[int, str] = {}

    def begin(self, timeline: Timeline) -> Sequence[int]:
        self.addresses = {}
        return sorted({index for index in self._choose(timeline.frame_count) if index < timeline.frame_count})

    def feed(self, index: int, frame: Frame) -> None:
        height, width, _ = frame.shape
        size = fitted(width, height, min(max(width, height), self._side))
        small = cv2.cvtColor(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 82])
        self.addresses[index] = f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def fitted(width: int, height: int, side: int) -> tuple[int, int]:
    scale = side / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))
