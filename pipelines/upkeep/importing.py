"""Taking in features that were made elsewhere. All are checked before any is stored."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...artifacts.cache import Cache
from ...artifacts.damage import mark_repaired
from ...artifacts.errors import InputError, require
from ...artifacts.files import digest
from ...artifacts.manifests import Manifest
from ...artifacts.records import FrameFeatures
from ...artifacts.variants import Variant
from ...parsing.ids import match_ids
from ...parsing.wording import counted, listed
from ..console import progress, warn
from .array_files import read_arrays

_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Imported:
    variant: Variant
    videos: int
    new: int
    changed: list[str]


def import_features(cache: Cache, sources: Sequence[Path], name: str, key: str | None = None) -> Imported:
    """Replaces the features of the videos that the sources name, and keeps the others."""
    require(
        re.fullmatch(r"\w[\w .:+-]*", name) is not None,
        f"--name takes letters, digits and _ . : + -, not {name!r}",
    )
    cache.exists()
    ids, width = _survey(sources, key)
    variant = Variant("imported", name, {"width": width})
    for other in cache.variants("imported"):
        require(
            other.name != name or other == variant,
            f"mixed widths: the cache's {name} is {other.settings['width']} wide, and these {width}. "
            "Give them another --name.",
        )
    cache.create()
    cache.add_variant(variant)
    manifest = Manifest(cache)
    before, stored, spelling = manifest.members(variant), cache.contents(variant), _spellings(ids, manifest)
    contents = {}
    with progress("Importing", len(ids), "videos") as advance:
        for video_id, place, array in _arrays(sources, key):
            rows = as_rows(array)
            contents[spelling[video_id]] = content = digest(rows.tobytes())[:32]
            if content not in stored:
                record = FrameFeatures(rows, np.full(len(rows), -1, np.int64), np.full(len(rows), np.nan))
                cache.store(variant, content, record, {"imported_from": place})
            advance(1)
    manifest.record("imports", {f"{variant.key}/{id_}": {"content": each} for id_, each in contents.items()})
    mark_repaired(cache, cache.manifests)
    changed = [id_ for id_, content in contents.items() if before.get(id_, content) != content]
    return Imported(variant, len(contents), len(contents.keys() - before.keys()), changed)


def as_rows(array: Any) -> NDArray[np.float32]:
    """(rows, width), from that, from (width,), or from either with further axes of length 1."""
    array = np.asarray(array)
    require(array.dtype.kind in "fiub", f"holds {array.dtype}, not real numbers")
    require(array.size > 0, f"is empty, of shape {array.shape}")
    shape = array.shape if array.ndim <= 2 else [length for length in array.shape if length > 1]
    require(len(shape) in (1, 2), f"has shape {array.shape}, not (rows, width)")
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(array, np.float32).reshape(-1, shape[-1])
    require(not np.isnan(rows).any(), "holds NaN")
    require(bool(np.isfinite(rows).all()), "holds infinity, or values too large for float32")
    return rows


def _arrays(sources: Sequence[Path], key: str | None) -> Iterator[tuple[str, str, Any]]:
    for source in sources:
        yield from read_arrays(source, key)


def _survey(sources: Sequence[Path], key: str | None) -> tuple[list[str], int]:
    places: dict[str, str] = {}
    ids_by_width, problems = defaultdict(list), []
    for video_id, place, array in _arrays(sources, key):
        try:
            require(video_id not in places, f"is also in {places.get(video_id)}")
            places[video_id] = place
            ids_by_width[as_rows(array).shape[1]].append(video_id)
        except InputError as error:
            problems.append(f'"{video_id}" ({place}) {error}')
    groups = sorted(ids_by_width.items(), key=lambda group: -len(group[1]))
    if len(groups) > 1:
        problems.insert(
            0, "mixed widths: " + "; ".join(f"{width} in {listed(ids)}" for width, ids in groups[:5])
        )
    if problems:
        rest = [f"and {len(problems) - _PROBLEMS_SHOWN:,} more"] * (len(problems) > _PROBLEMS_SHOWN)
        raise InputError("\n  ".join(["nothing was imported:", *problems[:_PROBLEMS_SHOWN], *rest]))
    return list(places), groups[0][0]


def _spellings(ids: list[str], manifest: Manifest) -> dict[str, str]:
    """An extracted video's id where an array is plainly its, so that both features can be joined."""
    matches = match_ids(ids, manifest.videos, strict=False)
    claims, own = Counter(matches.values()), set(ids)
    renamed = {id_: video for id_, video in matches.items() if claims[video] == 1 and video not in own}
    if renamed:
        pairs = (f"{id_} as {video}" for id_, video in renamed.items())
        warn(f"Matched {counted(len(renamed), 'id')} to videos in the cache: {listed(pairs, 3)}")
    return {id_: renamed.get(id_, id_) for id_ in ids}
