"""Reads an animated WebP, which FFmpeg cannot."""

import io
from collections.abc import Generator

import numpy as np
import PIL
from PIL import Image

from ...artifacts.errors import VideoError
from ...artifacts.stages import Frame, Source
from .limits import check_pixels
from .reader import Indices
from .settings import DecodeSettings
from .timing import cut


class WebpReader:
    name, tone_mapped, harm = f"pillow {PIL.__version__}", False, None
    damage: str | None = None

    def __init__(self, source: Source, data: bytes, settings: DecodeSettings) -> None:
        self._data, milliseconds, at = data, [], 12
        width, height = (int.from_bytes(data[start : start + 3], "little") + 1 for start in (24, 27))
        check_pixels(width, height, settings)
        while at + 23 <= len(data):
            if data[at : at + 4] == b"ANMF":
                stated = int.from_bytes(data[at + 20 : at + 23], "little")
                milliseconds.append(stated if stated > 10 else 100)  # as browsers play it
            size = int.from_bytes(data[at + 4 : at + 8], "little")
            at += 8 + size + size % 2
        if not milliseconds:
            raise VideoError("it has no frames")
        edges = np.cumsum([0, *milliseconds]) / 1000
        self._first, self.timeline = cut(edges[:-1], float(edges[-1]), source, (width, height))

    def frames(self, wanted: Indices) -> Generator[tuple[int, Frame]]:
        try:
            with Image.open(io.BytesIO(self._data), formats=["WEBP"]) as animation:
                for index in wanted.tolist():
                    animation.seek(self._first + index)
                    yield index, np.array(animation.convert("RGB"))
        except (OSError, EOFError, Image.DecompressionBombError) as error:
            raise VideoError("it is a damaged or cut-off animation") from error
