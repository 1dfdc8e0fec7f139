"""Reads a folder of numbered pictures as a video."""

import os
import warnings
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL
from PIL import Image, ImageOps

from ...artifacts.errors import VideoError
from ...artifacts.stages import Frame, Source
from .frame_names import frame_files
from .limits import check_pixels, check_seconds
from .reader import Indices, StartAgain
from .settings import DecodeSettings
from .timing import cut

# Pillow goes by content, and would hand PostScript named like a frame to another program.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM")
_ENDINGS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_UNREADABLE = (OSError, SyntaxError, ValueError, EOFError)


class FolderReader:
    name, tone_mapped, harm = f"pillow {PIL.__version__}", False, None

    def __init__(self, source: Source, settings: DecodeSettings) -> None:
        self._settings = settings
        try:
            files = frame_files(source.path)
        except OSError as error:
            raise VideoError(f"the folder cannot be read: {error.strerror}") from error
        if not files:
            raise VideoError("the folder holds no numbered pictures")
        times = np.arange(len(files)) / settings.folder_fps
        first, self._span = cut(times, len(files) / settings.folder_fps, source, (0, 0))
        check_seconds(self._span.duration_seconds, settings)
        self._files = files[first : first + self._span.frame_count]
        self._keep([self._looks_whole(file) for file in self._files])

    def frames(self, wanted: Indices) -> Generator[tuple[int, Frame]]:
        size = (self.timeline.width, self.timeline.height)
        for index in wanted.tolist():
            picture = self._read(self._files[self._usable[index]])
            if picture is None:
                # Where one is broken others may be, so find them all before starting again.
                self._keep([self._read(file) is not None for file in self._files])
                raise StartAgain
            yield index, np.array(picture.resize(size, Image.Resampling.BICUBIC))

    def _keep(self, readable: list[bool]) -> None:
        """Make the timeline of the readable frames. Each keeps its time, so a lost one leaves a gap."""
        first = None
        for number in np.flatnonzero(readable):
            if first := self._read(self._files[number]):
                break
            readable[number] = False
        if first is None:
            raise VideoError(f"none of its {len(self._files)} pictures can be read")
        self._usable = np.flatnonzero(readable)
        times = self._span.times_seconds[self._usable]
        _, self.timeline = cut(
            times - times[0], self._span.duration_seconds - times[0], Source(""), first.size
        )
        lost = [file.name for file, good in zip(self._files, readable, strict=True) if not good]
        self.damage = None
        if lost:
            self.damage = f"{len(lost)} of its {len(readable)} pictures cannot be read, first {lost[0]!r}"

    def _looks_whole(self, file: Path) -> bool:
        """Check a picture by its header and its last bytes, and decode it only if those leave doubt."""
        try:
            with self._open(file) as picture, file.open("rb") as raw:
                ending = _ENDINGS.get(picture.format or "", b"")
                raw.seek(-len(ending), os.SEEK_END)
                return raw.read() == ending or self._read(file) is not None
        except _UNREADABLE:
            return False

    def _read(self, file: Path) -> Image.Image | None:
        try:
            with self._open(file) as stored:
                picture = ImageOps.exif_transpose(stored)
                if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white
                    picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
                return picture.convert("RGB")
        except _UNREADABLE:
            return None

    @contextmanager
    def _open(self, file: Path) -> Generator[Image.Image]:
        if not file.is_file():  # opening a named pipe would wait for ever
            raise OSError
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about broken tags, and about sizes that our own limit covers
            try:
                picture = Image.open(file, formats=_FORMATS)
            except Image.DecompressionBombError as error:
                raise VideoError(f"{file.name!r} has too many pixels, whatever max_pixels allows") from error
            with picture:
                check_pixels(*picture.size, self._settings)
                yield picture
