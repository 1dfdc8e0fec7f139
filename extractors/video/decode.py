"""One decode of one video, feeding any number of stages."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...artifacts.archives import open_file
from ...artifacts.errors import VideoError
from ...artifacts.settings import from_mapping
from ...artifacts.stages import Frame, Source, Timeline, VideoStage
from .array_reader import ArrayReader, Frames
from .headers import is_animated_webp
from .limits import check_seconds
from .reader import Reader, StartAgain
from .settings import DecodeSettings, Sampling, check_decoder

Decodable = Source | Frames | Callable[[DecodeSettings], Reader]  # the last gives one that is open already
_MAX_PASSES = 4  # skipping, then in order, then with the true count, and one to spare


@dataclass(frozen=True)
class Decoded:
    """What a finished decode found."""

    timeline: Timeline
    damage: str | None  # what is wrong with the file, if only part of it could be recovered
    decoder: str  # name and version
    tone_mapped: bool


def decode(
    source: Decodable,
    stages: Sequence[VideoStage],
    settings: DecodeSettings,
    beat: Callable[[], None] = lambda: None,
) -> Decoded:
    """Feed each stage the frames that it wants, in order, and call `beat` at each. Raises `VideoError`."""
    reader = source(settings) if callable(source) else open_reader(source, settings)
    for _ in range(_MAX_PASSES):
        check_seconds(reader.timeline.duration_seconds, settings)
        try:
            _feed(reader, stages, beat)
        except StartAgain:
            continue
        return Decoded(reader.timeline, reader.damage, reader.name, reader.tone_mapped)
    raise VideoError("it gives a different number of frames each time that it is decoded")


def read_frames(path: str | os.PathLike[str], count: int) -> Frame:
    """Sample a video file or a folder of frames evenly, as a player would show it.

    Returns uint8 RGB of shape (count, height, width, 3), with repeats if the video has fewer frames.
    A damaged video is sampled from the frames that can be recovered; one with none raises `VideoError`.
    """
    sampling = from_mapping(Sampling, {"frames": int(count) if isinstance(count, np.integer) else count})
    frames, timeline = pick_frames(Source(os.fspath(path)), DecodeSettings(), sampling.indices, np.array)
    indices = sampling.indices(timeline)
    sampled = np.empty((len(indices), timeline.height, timeline.width, 3), np.uint8)
    for index in list(frames):
        sampled[indices == index] = frames.pop(index)  # so that no frame is held twice
    return sampled


def pick_frames(
    source: Source,
    settings: DecodeSettings,
    choose: Callable[[Timeline], Any],
    convert: Callable[[Frame], Any],
) -> tuple[dict[int, Any], Timeline]:
    """What `convert` makes of each frame that `choose` names and the video has, by rising index."""
    kept = {}

    def begin(timeline: Timeline) -> Sequence[int]:
        kept.clear()
        return [index for index in np.unique(choose(timeline)).tolist() if index < timeline.frame_count]

    stage: Any = SimpleNamespace(begin=begin, feed=lambda index, frame: kept.update({index: convert(frame)}))
    return kept, decode(source, [stage], settings).timeline


def open_reader(source: Source | Frames, settings: DecodeSettings) -> Reader:
    if not isinstance(source, Source):
        return ArrayReader(source, settings)
    # Imported here so that settings, which share this package, load without any codec library.
    if os.path.isdir(source.path):  # noqa: PTH112 (Path.is_dir raises where permission is lacking)
        from .folder_reader import FolderReader

        return FolderReader(source, settings)
    source = Source(str(Path(source.path).absolute()), source.start_seconds, source.end_seconds)
    from .opening import first_bytes

    if is_animated_webp(first_bytes(source.path)):
        from .webp_reader import WebpReader

        with open_file(source.path) as file:
            return WebpReader(source, file.read(), settings)
    if settings.decoder == "decord":
        check_decoder(settings)
        from .decord_reader import DecordReader

        return DecordReader(source, settings)
    from .pyav_reader import PyavReader

    return PyavReader(source, settings)


def _feed(reader: Reader, stages: Sequence[VideoStage], beat: Callable[[], None]) -> None:
    beat()
    wants = np.zeros((len(stages), reader.timeline.frame_count), dtype=bool)
    for row, stage in zip(wants, stages, strict=True):
        row[np.asarray(stage.begin(reader.timeline), dtype=np.int64)] = True
    with closing(reader.frames(np.flatnonzero(wants.any(axis=0)))) as frames:
        for index, frame in frames:
            beat()
            for row, stage in zip(wants, stages, strict=True):
                if row[index]:
                    stage.feed(index, frame)
