"""The frames that a page shows: each embedded once, and drawn wherever it is needed."""

import base64
from collections.abc import Iterable
from functools import partial
from xml.etree.ElementTree import Element

import cv2

from ...artifacts.errors import VideoError
from ...artifacts.stages import Frame, Source
from ...extractors.video.decode import pick_frames
from ...extractors.video.settings import DecodeSettings
from .markup import tag

_SIDE_PIXELS = 360  # the longer one
_MANY, _SIDE_OF_MANY_PIXELS = 60, 180


class Stills:
    """Until `read` has succeeded, pictures are blank, and what is drawn on them still shows."""

    def __init__(self) -> None:
        self.width, self.height = 360, 270  # the units of what is drawn on a picture
        self._images: dict[int, str] = {}
        self.seconds: dict[int, float] = {}  # by frame; the cache's own serve until the video is read

    def read(
        self, source: Source, settings: DecodeSettings, indices: Iterable[int], frame_count: int | None
    ) -> None:
        """`frame_count` is what the video had when it was extracted, if known. Raises `VideoError`."""
        wanted = sorted(set(indices))
        side = _SIDE_OF_MANY_PIXELS if len(wanted) > _MANY else _SIDE_PIXELS
        images, timeline = pick_frames(source, settings, lambda _: wanted, partial(thumbnail, side=side))
        if len(images) < len(wanted) or frame_count not in (None, timeline.frame_count):
            raise VideoError("it has changed since it was extracted")
        self.width, self.height = _fitted(timeline.width, timeline.height, _SIDE_PIXELS)
        self._images = images
        self.seconds |= {index: float(timeline.times_seconds[index]) for index in images}

    def definitions(self) -> Element:
        images = (
            tag("image", id=f"frame-{index}", href=address, width=self.width, height=self.height)
            for index, address in self._images.items()
        )
        return tag("svg.definitions", tag("defs", *images), aria_hidden="true")

    def label(self, index: int) -> str:
        return f"frame {index}" + (f", {self.moment(index)}" if index in self.seconds else "")

    def moment(self, index: int) -> str | None:
        """When a frame shows, if that is known."""
        return f"{self.seconds[index]:.1f} s" if index in self.seconds else None

    def picture(self, index: int, *drawn: Element) -> Element:
        frame = [tag("use", href=f"#frame-{index}")] if index in self._images else []
        title = [tag("title", self.label(index))] if index >= 0 else []
        return tag(
            "svg.picture", *title, *frame, *drawn, viewBox=f"0 0 {self.width} {self.height}", role="img"
        )

    def figure(self, index: int, *drawn: Element) -> Element:
        return tag("figure", self.picture(index, *drawn), tag("figcaption", self.label(index)))


def thumbnail(frame: Frame, side: int) -> str:
    """A JPEG data address, with a longer side of at most `side` pixels."""
    height, width, _ = frame.shape
    small = cv2.resize(
        frame, _fitted(width, height, min(max(width, height), side)), interpolation=cv2.INTER_AREA
    )
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 82])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def _fitted(width: int, height: int, side: int) -> tuple[int, int]:
    scale = side / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))
