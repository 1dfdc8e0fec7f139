"""Turns decoded frames into the RGB pictures that a player would show."""

import struct
from dataclasses import dataclass
from typing import Any, cast

import av
import cv2
import numpy as np
from av.error import FFmpegError
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, Interpolation, VideoReformatter
from numpy.typing import NDArray

from ...artifacts.errors import VideoError
from ...artifacts.stages import Frame
from .limits import check_pixels
from .settings import DecodeSettings

HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)

# Matrix tags (ITU-T H.273) that the scaler refuses, with the nearest that it has.
_NEAREST_MATRIX = {3: Colorspace.ITU601, 10: Colorspace.BT2020}
_PRECISE = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@dataclass(frozen=True)
class Orientation:
    """One of the eight ways to turn and mirror a picture: swap the axes, then reverse either."""

    swap: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @staticmethod
    def of(frame: av.VideoFrame) -> "Orientation":
        """From the display matrix, by which (x, y) is shown at (ax + cy, bx + dy)."""
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return Orientation()
        a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
        return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)

    @property
    def mirrors(self) -> bool:
        return self.swap ^ self.flip_x ^ self.flip_y

    def apply(self, picture: Frame) -> Frame:
        if self == Orientation():
            return np.ascontiguousarray(picture)
        turned = cv2.transpose(picture) if self.swap else picture
        if self.flip_x or self.flip_y:
            turned = cv2.flip(turned, -1 if self.flip_x and self.flip_y else int(self.flip_x))
        return cast(Frame, turned)


def resized(picture: Frame, size: tuple[int, int]) -> Frame:
    """To (width, height). Converting and then resizing is four times as fast as FFmpeg's doing both."""
    height, width = picture.shape[:2]
    if (width, height) == size:
        return picture
    shrinks = size[0] < width or size[1] < height
    return cast(
        Frame, cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    )


class Painter:
    """Gives every frame of a video the size and orientation of its first."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float, settings: DecodeSettings) -> None:
        self._settings, self.tone_mapped = settings, False
        self._scaler = VideoReformatter()  # kept, since making one costs more than converting a small frame
        self.orientation = Orientation.of(first)
        width = max(1, round(first.width * pixel_aspect)) if settings.pixel_aspect else first.width
        height = first.height
        check_pixels(max(width, first.width), height, settings)
        self.size = (height, width) if self.orientation.swap else (width, height)

    def paint(self, frame: av.VideoFrame, sketch: tuple[int, int] | None = None) -> Frame:
        """With a `sketch`, a width and a height, it may give just so many of the stored pixels."""
        check_pixels(frame.width, frame.height, self._settings)
        if self._settings.tone_map and frame.color_trc in HDR_TRANSFERS:
            from .hdr import tone_map

            self.tone_mapped = True
            picture = tone_map(
                self._convert(frame, "gbrp16le", _PRECISE),
                hlg=frame.color_trc == ColorTrc.ARIB_STD_B67,
                wide_gamut=frame.color_primaries != ColorPrimaries.BT709,
            )
        elif sketch:
            return self._convert(frame, "rgb24", Interpolation.POINT, *sketch)
        else:
            # The same call as OpenCV makes, so that the bytes equal those of other extractors.
            picture = self._convert(frame, "rgb24", Interpolation.BICUBIC)
        return resized(self.orientation.apply(picture), self.size)

    def _convert(self, frame: av.VideoFrame, layout: str, method: int, *size: int) -> NDArray[Any]:
        matrix = _NEAREST_MATRIX.get(frame.colorspace)
        try:
            return self._scaler.reformat(
                frame,
                *size,
                format=layout,
                src_colorspace=matrix,
                interpolation=method,
                threads=1,
            ).to_ndarray()
        except FFmpegError as error:
            raise VideoError(
                f"its colours ({frame.format.name}, matrix {frame.colorspace}) cannot be converted to RGB"
            ) from error
