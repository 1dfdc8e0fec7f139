"""The cache's captions as its videos see them.

Most are bound: kept under their video's id, for good. The others wait for a video, or are from the first
release, and are matched when they are read.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...artifacts.captions import Changes, StoredCaptions
from ...artifacts.errors import InputError
from ...artifacts.manifests import Manifest
from ...artifacts.stages import Source
from ...parsing.ids import match_ids

Videos = Mapping[str, Source | None]  # by id; None for imported features


@dataclass(frozen=True)
class CaptionView:
    """By the id of the video that they belong to, or by their own id where there is none."""

    captions: dict[str, list[str]]
    splits: dict[str, str]


def known_videos(manifest: Manifest) -> dict[str, Source | None]:
    return dict.fromkeys(manifest.ids()) | {id_: video.source for id_, video in manifest.videos.items()}


def view(manifest: Manifest, *, strict: bool) -> CaptionView:
    """With `strict`, an id that fits several videos is an error; without, it fits none."""
    return view_of(StoredCaptions(manifest.cache), known_videos(manifest), strict=strict)


def view_of(stored: StoredCaptions, videos: Videos, *, strict: bool) -> CaptionView:
    """Of several spellings of one video's id, those of the latest file hold."""
    found = owners(stored, videos, strict=strict)
    captions, splits = (
        _latest(getattr(stored, table), stored.orders[table], found) for table in ("captions", "splits")
    )
    for video_id, names in splits.items():
        if strict and len(set(names)) > 1:
            raise InputError(f'the video "{video_id}" is in two splits: {" and ".join(sorted(set(names)))}.')
    return CaptionView(
        {video_id: [text for texts in lists for text in texts] for video_id, lists in captions.items()},
        {video_id: names[0] for video_id, names in splits.items()},
    )


def owners(stored: StoredCaptions, videos: Videos, *, strict: bool) -> dict[str, str]:
    """The video of each id that is not bound yet, and fits one that is not."""
    ids = sorted({*stored.captions, *stored.splits} - stored.bound.keys())
    free = {id_: source for id_, source in videos.items() if id_ not in stored.bound} if ids else {}
    return find_owners(ids, free, stored.aliases, strict=strict)


def find_owners(
    ids: Iterable[str], videos: Videos, aliases: Mapping[str, str], *, strict: bool
) -> dict[str, str]:
    """The video of each id that has one: by the id itself or, failing that, by its other name."""
    if not videos:
        return {}
    paths = {id_: source.path for id_, source in videos.items() if source and source == Source(source.path)}
    matches = match_ids(ids := list(ids), videos, strict=strict, paths=paths)
    if not aliases:
        return matches
    found, others = match_ids([*aliases, *aliases.values()], videos, strict=False), dict(aliases)
    # An alias such as 7 may be another video's name by chance, so it counts only where most videos go by one.
    if 2 * len(found.keys() & aliases.keys()) > len(found):
        others |= {id_: alias for alias, id_ in aliases.items()}
    return {id_: found[others[id_]] for id_ in ids if others.get(id_) in found} | matches


def bindings(stored: StoredCaptions, videos: Videos) -> Changes:
    """What binds each id that now has a video to it."""
    if not (found := owners(stored, videos, strict=False)):
        return Changes()
    seen, bound = view_of(stored, videos, strict=False), {video: ["", id_] for id_, video in found.items()}
    captions, splits = (
        {id_: None for id_ in found if id_ in kept} | {id_: now[id_] for id_ in bound if id_ in now}
        for kept, now in ((stored.captions, seen.captions), (stored.splits, seen.splits))
    )
    return Changes(captions, splits, bound=bound)


def _latest(
    values: Mapping[str, Any], orders: Mapping[str, int], found: Mapping[str, str]
) -> dict[str, list[Any]]:
    spellings = defaultdict(list)
    for id_ in values:
        spellings[found.get(id_, id_)].append(id_)
    latest = {video_id: max(orders[id_] for id_ in ids) for video_id, ids in spellings.items()}
    return {
        video_id: [values[id_] for id_ in ids if orders[id_] == latest[video_id]]
        for video_id, ids in spellings.items()
    }


def no_match(caption_ids: Collection[str], video_ids: Collection[str]) -> str:
    return (
        f'no caption belongs to any video. The captions have ids like "{min(caption_ids)}", '
        f'and the videos like "{min(video_ids)}".'
    )
