"""A video with its tracks and boxes drawn over it, as a contact sheet or a clip."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.error import FFmpegError

from ...artifacts.errors import InputError, VideoError, require
from ...artifacts.files import atomic_path
from ...artifacts.records import Clusters, Tracks
from ...artifacts.stages import Frame, Source, Timeline
from ...extractors.video.decode import decode as decode_video
from ...extractors.video.settings import DecodeSettings, middles
from ...trajectories.drawing import Overlay

SHEET_FRAMES, SHEET_COLUMNS, SHEET_GAP_PIXELS = 12, 4, 4
TILE_PIXELS, CLIP_PIXELS = 480, 800  # the longer side
_TICK = Fraction(1, 90_000)


def draw_video(source: Source, decode: DecodeSettings, tracks: Tracks, clusters: Clusters, to: Path) -> None:
    """Write a contact sheet (.png) or a clip (.mp4). An older file stays until the new one is whole."""
    suffix = to.suffix.lower()
    require(suffix in (".png", ".mp4"), f"{to} must end in .png (a contact sheet) or .mp4 (a clip).")
    try:
        require(not to.is_dir(), f"{to} is a folder. Name a file with --to.")
        is_source = to.exists() and Path(source.path).exists() and to.samefile(source.path)
        require(not is_source, f"{to} is the video itself. Name another file with --to.")
        to.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(to) as temporary, ExitStack() as cleanup:
            if suffix == ".png":
                stage = _Sheet(tracks, clusters, temporary)
            else:
                stage = _Clip(tracks, clusters, temporary)
                cleanup.callback(stage.abandon)
            timeline = decode_video(source, [stage], decode).timeline
            found = timeline.frame_count, timeline.width, timeline.height
            if found != (tracks.frame_count, tracks.width, tracks.height):
                raise VideoError(f"{source.path} is no longer the video that was tracked. Extract it again.")
            stage.finish()
    except (OSError, FFmpegError) as error:
        raise InputError(f"cannot write {to}: {error.strerror}") from error


def _size(tracks: Tracks, longer_side: int) -> tuple[int, int]:
    """Even, as H.264 needs."""
    zoom = longer_side / max(tracks.width, tracks.height)
    return 2 * max(round(tracks.width * zoom / 2), 1), 2 * max(round(tracks.height * zoom / 2), 1)


def _title(timeline: Timeline, index: int) -> str:
    return f"frame {index}, {timeline.times_seconds[index]:.2f} s"


class _Sheet:
    def __init__(self, tracks: Tracks, clusters: Clusters, path: Path) -> None:
        self._overlay, self._path = Overlay(tracks, clusters, _size(tracks, TILE_PIXELS)), path

    def begin(self, timeline: Timeline) -> Sequence[int]:
        self._timeline = timeline
        self._tiles: list[Frame] = []
        # Not from end to end: in the very first frame, no track has moved yet.
        return np.unique(middles(SHEET_FRAMES, timeline)).tolist()

    def feed(self, index: int, frame: Frame) -> None:
        self._tiles.append(self._overlay.draw(index, frame, _title(self._timeline, index)))

    def finish(self) -> None:
        gap, columns = SHEET_GAP_PIXELS, min(SHEET_COLUMNS, len(self._tiles))
        tiles = self._tiles + [np.zeros_like(self._tiles[0])] * (-len(self._tiles) % columns)
        tiles = [np.pad(tile, ((0, gap), (0, gap), (0, 0)), constant_values=255) for tile in tiles]
        sheet = np.vstack(
            [np.hstack(tiles[first : first + columns]) for first in range(0, len(tiles), columns)]
        )
        self._path.write_bytes(cv2.imencode(".png", sheet[:-gap, :-gap, ::-1])[1].tobytes())


class _Clip:
    def __init__(self, tracks: Tracks, clusters: Clusters, path: Path) -> None:
        self._size, self._path = _size(tracks, CLIP_PIXELS), path
        self._overlay = Overlay(tracks, clusters, self._size)
        self._open = ExitStack()

    def begin(self, timeline: Timeline) -> Sequence[int]:
        self.abandon()
        self._timeline, self._last_tick = timeline, -1
        # An open file, since FFmpeg would read a colon in a name as a protocol.
        file = self._open.enter_context(self._path.open("wb+"))
        self._container = self._open.enter_context(av.open(file, "w", format="mp4"))
        rate = timeline.frame_count / max(timeline.duration_seconds, 1e-3)
        self._stream = self._container.add_stream(
            "libx264", Fraction(min(max(rate, 0.1), 1000)).limit_denominator(1001), {"preset": "veryfast"}
        )
        encoder = self._stream.codec_context
        encoder.width, encoder.height = self._size
        encoder.pix_fmt, encoder.time_base = "yuv420p", _TICK
        return range(timeline.frame_count)

    def feed(self, index: int, frame: Frame) -> None:
        drawn = self._overlay.draw(index, frame, _title(self._timeline, index))
        picture = av.VideoFrame.from_ndarray(drawn, format="rgb24")
        self._last_tick = max(
            round(self._timeline.times_seconds[index] * _TICK.denominator), self._last_tick + 1
        )
        picture.pts, picture.time_base = self._last_tick, _TICK
        self._container.mux(self._stream.encode(picture))

    def finish(self) -> None:
        self._container.mux(self._stream.encode())
        self._open.close()

    def abandon(self) -> None:
        with suppress(OSError, FFmpegError):  # the error that led here is the one to report
            self._open.close()
