"""The page of `vidcap-caption --explain`: how a model read one video."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from ...artifacts.errors import VideoError
from ...artifacts.records import row_indices
from ...captioners.traces import FrameTrace, TreeTrace
from ...extractors.video.settings import DecodeSettings
from ..dataset.inputs import VideoData
from ..runs.description import Description
from ..sources.content import require_unchanged
from .markup import save_page, section, tag
from .regions import RegionPainter
from .stills import Stills
from .temporal import temporal_sections
from .tree import regions_of, tree_sections


def write_page(
    path: Path, video: VideoData, about: Description, tokens: Sequence[int], trace: object
) -> None:
    """`tokens` are the caption, and `trace` is from `Captioner.trace`.

    Where the video itself cannot be had, the page says so and has blank frames.
    """
    decode, rows = about.inputs.decode_settings(), about.sizes.rows
    words = [about.tokenizer.decode([token]) for token in tokens]
    extracted = (each.frame_indices for each in video.features if each.frame_indices[0] >= 0)
    indices = next(extracted, video.features[0].frame_indices)
    frames: list[int] = indices[row_indices(len(indices), rows)].tolist()
    stills, sections = Stills(), []
    for each in (each for each in video.features if each.frame_indices[0] >= 0):
        stills.seconds |= zip(each.frame_indices.tolist(), each.times_seconds.tolist(), strict=True)
    if isinstance(trace, TreeTrace):
        frames = [frames[row] for row in trace.rows]

    if isinstance(trace, TreeTrace) and trace.attended:
        if video.tracks is None or video.clusters is None:
            raise VideoError("the cache lacks its tracks. Add them with vidcap-extract --trajectories")
        painter = RegionPainter(regions_of(trace), video.tracks, video.clusters, stills)
        wanted = [frame for region in regions_of(trace) for frame in painter.frames(region)]
        warnings = _read(stills, video, decode, [*frames, *wanted])
        sections = tree_sections(words, trace, painter, stills)
    else:
        warnings = _read(stills, video, decode, frames)

    if isinstance(trace, FrameTrace):
        sections = temporal_sections(words, trace, frames, stills)
    if not isinstance(trace, FrameTrace) or not sections:
        note = "The frames that the encoder read." + (
            " This model shows no attention." if not sections else ""
        )
        figures = (stills.figure(frame) for frame in dict.fromkeys(frames) if frame >= 0)
        sections.append(section("Frames", note, tag("div.frames", *figures)))

    header = tag(
        "header",
        tag("p.note", tag("bdi", video.id)),
        tag("h1", tag("bdi", about.tokenizer.decode(tokens))),
        *warnings,
    )
    save_page(path, video.id, [header, *sections, stills.definitions()])


def _read(stills: Stills, video: VideoData, decode: DecodeSettings, frames: Sequence[int]) -> list[Element]:
    """Returns the warning, if there is one."""
    frames = [frame for frame in frames if frame >= 0]
    if video.source is None or not frames:
        return [tag("p.warning", "No frames are shown: this video's features were imported.")]
    try:
        if video.seen:
            require_unchanged(video.seen)
        stills.read(video.source, decode, frames, video.tracks.frame_count if video.tracks else None)
    except VideoError as error:
        return [
            tag(
                "p.warning",
                f"No frames are shown, since {Path(video.source.path).name} cannot be used: {error}.",
            )
        ]
    return []
