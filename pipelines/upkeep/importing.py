"""Taking in features that were made elsewhere. All are checked before any is stored."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...artifacts.cache import Cache
from ...artifacts.captions import StoredCaptions
from ...artifacts.errors import InputError, require
from ...artifacts.files import digest
from ...artifacts.manifests import Content, Manifest
from ...artifacts.records import FrameFeatures
from ...artifacts.variants import Variant
from ...parsing.ids import LONGEST_ID, match_ids
from ...parsing.wording import counted, listed, quoted
from ..console import progress, warn
from ..dataset.cached_captions import bindings, known_videos
from .array_layouts import Layout, VideoArray

_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Imported:
    variant: Variant
    videos: int
    new: int
    changed: list[str]


def import_features(
    cache: Cache, sources: Sequence[Path], name: str, key: str | None = None, ids: str | None = None
) -> Imported:
    """Replaces the features of the videos that the sources name, and keeps the others."""
    require(
        re.fullmatch(r"\w[\w .:+-]*", name) is not None,
        f"--name takes letters, digits and _ . : + -, not {name!r}",
    )
    cache.exists()
    layout = Layout(key, ids)
    count, width = survey(layout, sources)
    variant = Variant("imported", name, {"width": width})
    for other in cache.variants("imported"):
        require(
            other.name != name or other == variant,
            f"mixed widths: the cache's {name} is {other.settings['width']} wide, and these {width}. "
            "Give them another --name.",
        )
    cache.create()
    cache.add_variant(variant)
    stored, contents = cache.contents(variant), {}
    with progress("Importing", count, "videos") as advance:
        for video in layout.read(sources):
            rows = as_rows(video.array)
            times = _times_seconds(video, len(rows))
            timed = times.tobytes() if not np.isnan(times[0]) else b""
            contents[video.id] = content = digest(rows.tobytes() + timed)[:32]
            if content not in stored:
                record = FrameFeatures(rows, np.full(len(rows), -1, np.int64), times)
                cache.store(variant, content, record, {"imported_from": video.place})
            advance(1)
    with cache.taking_turns():
        return _record(Manifest(cache), variant, contents)


def _record(manifest: Manifest, variant: Variant, contents: dict[str, str]) -> Imported:
    cache, before, spelling = manifest.cache, manifest.members(variant), _spellings(list(contents), manifest)
    require(
        set(contents.values()) <= cache.contents(variant),
        f"some of {variant.label} was removed while it was being imported. Import it again.",
    )
    contents = {spelling[id_]: content for id_, content in contents.items()}
    captions, arrive = StoredCaptions(cache), bool(contents.keys() - set(manifest.ids()))
    if arrive:  # captions that have their video keep it
        captions.update(bindings(captions, known_videos(manifest)))
    manifest.record("imports", {f"{variant.key}/{id_}": Content(each) for id_, each in contents.items()})
    if arrive:
        captions.update(bindings(captions, known_videos(manifest)))
    manifest.mark_repaired()
    changed = [id_ for id_, content in contents.items() if before.get(id_, content) != content]
    return Imported(variant, len(contents), len(contents.keys() - before.keys()), changed)


def _times_seconds(video: VideoArray, rows: int) -> NDArray[np.float64]:
    """NaN unless the video has a time for each row."""
    times = np.asarray(video.times_ms).ravel()
    usable = times.dtype.kind in "fiu" and len(times) == rows and np.isfinite(times).all()
    return times.astype(np.float64) / 1000 if usable else np.full(rows, np.nan)


def as_rows(array: Any) -> NDArray[np.float32]:
    """(rows, width), from that, from (width,), or from either with further axes of length 1."""
    require(isinstance(array, np.ndarray | np.generic), f"is {type(array).__name__}, not an array")
    require(array.dtype.kind in "fiub", f"holds {array.dtype}, not real numbers")
    require(array.size > 0, f"is empty, of shape {array.shape}")
    shape = array.shape if array.ndim <= 2 else [length for length in array.shape if length > 1]
    require(
        len(shape) in (1, 2), f"has shape {array.shape}, not (rows, width). For a stack of videos, give --ids"
    )
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(array, np.float32).reshape(-1, shape[-1])
    require(not np.isnan(rows).any(), "holds NaN")
    require(bool(np.isfinite(rows).all()), "holds infinity, or values too large for float32")
    return rows


def survey(layout: Layout, sources: Sequence[Path]) -> tuple[int, int]:
    """The number of videos, and their width."""
    places: dict[str, str] = {}
    ids_by_width, remarks, problems = defaultdict(list), defaultdict(list), []
    for video in layout.read(sources):
        try:
            require(0 < len(video.id) <= LONGEST_ID, f"needs an id of 1 to {LONGEST_ID:,} characters")
            require(video.id not in places, f"is also in {places.get(video.id)}")
            places[video.id], rows = video.place, as_rows(video.array)
            ids_by_width[rows.shape[1]].append(video.id)
            if not rows[-1].any():
                remarks["end in rows of zeros, as padding does" if rows.any() else "are all zeros"].append(
                    video.id
                )
            if video.times_ms is not None and np.isnan(_times_seconds(video, len(rows))[0]):
                remarks["lack one time for each row, so their times are passed over"].append(video.id)
        except InputError as error:
            problems.append(f"{quoted(video.id)} ({video.place}) {error}")
    require(bool(places or problems), "the sources hold no video.")
    groups = sorted(ids_by_width.items(), key=lambda group: -len(group[1]))
    if len(groups) > 1:
        problems.insert(
            0, "mixed widths: " + "; ".join(f"{width} in {listed(ids)}" for width, ids in groups[:5])
        )
    if problems:
        rest = [f"and {len(problems) - _PROBLEMS_SHOWN:,} more"] * (len(problems) > _PROBLEMS_SHOWN)
        raise InputError("\n  ".join(["nothing was imported:", *problems[:_PROBLEMS_SHOWN], *rest]))
    warn(*layout.notes)
    for remark, ids in remarks.items():
        warn(f"warning: the features of {counted(len(ids), 'video')} {remark}: {listed(ids, 20)}")
    return len(places), groups[0][0]


def _spellings(ids: list[str], manifest: Manifest) -> dict[str, str]:
    """An extracted video's id where an array is plainly its, so that both features can be joined."""
    matches = match_ids(ids, manifest.videos, strict=False)
    claims, own = Counter(matches.values()), set(ids)
    renamed = {id_: video for id_, video in matches.items() if claims[video] == 1 and video not in own}
    if renamed:
        pairs = (f"{id_} as {video}" for id_, video in renamed.items())
        warn(f"Matched {counted(len(renamed), 'id')} to videos in the cache: {listed(pairs, 3)}")
    return {id_: renamed.get(id_, id_) for id_ in ids}
