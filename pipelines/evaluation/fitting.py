"""`vidcap-eval --cache`: finds each caption's video in the cache, and sums up how well they fit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from ...artifacts.captions import StoredCaptions
from ...artifacts.errors import require
from ...parsing.wording import counted, some
from ..console import warn
from ..dataset.cached_captions import find_owners, known_videos, no_match, view
from ..matching.fit import Fit, measure_fit
from ..matching.space import TextSpace


@dataclass(frozen=True)
class Fitted:
    captions: list[Fit]  # worst first
    videos: dict[str, float]  # the mean over each one's captions
    notes: list[str]


def own_captions(space: TextSpace) -> dict[str, list[str]]:
    captions = {
        id_: texts
        for id_, texts in view(space.manifest, strict=True).captions.items()
        if id_ in space.contents
    }
    require(bool(captions), f"no video in {space.cache.root} has captions. Name a file of them to score.")
    return captions


def fit_captions(
    space: TextSpace,
    captions: Mapping[str, Sequence[str]],
    aliases: Mapping[str, str],
    split: str | None,
    strict: bool,
) -> Fitted:
    """`split` keeps only the videos that the cache has in it."""
    aliases = {**StoredCaptions(space.cache).aliases, **aliases}
    found = find_owners(captions, known_videos(space.manifest), aliases, strict=True)
    found = {id_: video for id_, video in found.items() if video in space.contents}
    require(bool(found), no_match(captions, space.contents or [""]))
    notes = []
    if lacking := [id_ for id_ in captions if id_ not in found]:
        notes.append(
            f"No fit, for lack of features in the cache: {counted(len(lacking), 'video')} ({some(lacking)})."
        )
        require(not strict, notes[0])
        warn(*notes)
    if split:
        splits = view(space.manifest, strict=True).splits
        found = {id_: video for id_, video in found.items() if splits.get(video) == split}
        require(bool(found), f"the cache was not told that any of these videos is in the {split} split.")
    fits, by_video = measure_fit(space, {id_: captions[id_] for id_ in found}, found), defaultdict(list)
    for each in fits:
        by_video[each.id].append(each.fit)
    return Fitted(fits, {id_: fmean(by_video[id_]) for id_ in captions if id_ in by_video}, notes)
