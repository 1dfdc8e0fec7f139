"""The cache's captions as its videos see them, and taking new caption files in."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ...artifacts.cache import Cache
from ...artifacts.captions import Captions, Changes, StoredCaptions
from ...artifacts.damage import mark_repaired
from ...artifacts.errors import InputError
from ...parsing.captions import CaptionSet
from ...parsing.ids import match_ids, stem
from ...parsing.wording import counted, listed
from ..console import note, warn


@dataclass(frozen=True)
class CaptionView:
    """By the id of the video that they belong to, or by their own id where there is none."""

    captions: dict[str, list[str]]
    splits: dict[str, str]


def view(stored: Captions, video_ids: Collection[str], *, strict: bool) -> CaptionView:
    """Of several spellings of one video's id, those of the latest file hold.

    With `strict`, an id that fits several videos is an error; without, it fits none.
    """
    owners = _owners(stored, video_ids, strict)
    captions = _latest(stored.captions, stored.caption_orders, owners)
    splits = _latest(stored.splits, stored.split_orders, owners)
    for video_id, names in splits.items():
        if strict and len(set(names)) > 1:
            raise InputError(f'the video "{video_id}" is in two splits: {" and ".join(sorted(set(names)))}.')
    return CaptionView(
        {video_id: [text for texts in lists for text in texts] for video_id, lists in captions.items()},
        {video_id: names[0] for video_id, names in splits.items()},
    )


def _owners(stored: Captions, video_ids: Collection[str], strict: bool) -> dict[str, str]:
    """The video of each id that has one: by the id itself or, failing that, by its other name."""
    ids = {*stored.captions, *stored.splits}
    owners = match_ids(sorted(ids), video_ids, strict=strict)
    if not stored.aliases:
        return owners
    found = match_ids([*stored.aliases, *stored.aliases.values()], video_ids, strict=False)
    others = dict(stored.aliases)
    # An alias such as 7 may be another video's name by chance, so it counts only where most videos go by one.
    if 2 * len(found.keys() & stored.aliases.keys()) > len(found):
        others |= {id_: alias for alias, id_ in stored.aliases.items()}
    return owners | {id_: found[others[id_]] for id_ in ids - owners.keys() if others.get(id_) in found}


def _latest(
    values: Mapping[str, Any], orders: Mapping[str, int], owners: Mapping[str, str]
) -> dict[str, list[Any]]:
    spellings = defaultdict(list)
    for id_ in values:
        spellings[owners.get(id_, id_)].append(id_)
    latest = {video_id: max(orders[id_] for id_ in ids) for video_id, ids in spellings.items()}
    return {
        video_id: [values[id_] for id_ in ids if orders[id_] == latest[video_id]]
        for video_id, ids in spellings.items()
    }


class CaptionIntake:
    """Checks captions against the videos when it is made, and changes the cache only in `store`."""

    def __init__(self, cache: Cache, given: CaptionSet | None, video_ids: Collection[str]) -> None:
        self.stored, self._given, self._video_ids = StoredCaptions(cache), given, video_ids
        if given:
            alone = Captions()
            alone.aliases |= self.stored.aliases
            alone.apply(0, Changes(given.captions, given.splits, given.aliases))
            self._named = view(alone, video_ids, strict=True)

    @property
    def has_captions(self) -> bool:
        return bool(self.stored.captions or (self._given and self._given.captions))

    def store(self) -> None:
        if (given := self._given) is None:
            return
        warn(*given.notes)
        before = view(self.stored, self._video_ids, strict=False)
        stored = self.stored
        aliases = dict(given.aliases.items() - stored.aliases.items())
        names = stored.aliases | aliases
        captions = _news(given.captions, stored.captions, stored.caption_orders, names)
        stored.update(
            Changes(captions, _news(given.splits, stored.splits, stored.split_orders, names), aliases)
        )
        mark_repaired(self.stored.cache, self.stored.cache.captions)
        self._report(before)

    def _report(self, before: CaptionView) -> None:
        captions, splits = self._named.captions, self._named.splits
        if captions:
            new = captions.keys() - before.captions.keys()
            changed = [id_ for id_, texts in captions.items() if before.captions.get(id_, texts) != texts]
            kept = len(before.captions.keys() - captions.keys())
            sentences = counted(sum(map(len, captions.values())), "caption")
            note(
                f"Read {sentences} of {counted(len(captions), 'video')}: "
                f"{len(new):,} new, {len(changed):,} changed{f' ({listed(changed)})' if changed else ''}, "
                f"{len(captions) - len(new) - len(changed):,} the same."
                + (f" The cache keeps those of {kept:,} more." if kept else "")
            )
        if moved := [id_ for id_, split in splits.items() if before.splits.get(id_, split) != split]:
            warn(f"{counted(len(moved), 'video')} changed split: {listed(moved)}")
        if captions and self._video_ids and captions.keys().isdisjoint(self._video_ids):
            warn(f"warning: {no_match(captions, self._video_ids)}")


def no_match(caption_ids: Collection[str], video_ids: Collection[str]) -> str:
    return (
        f'no caption belongs to any video. The captions have ids like "{min(caption_ids)}", '
        f'and the videos like "{min(video_ids)}".'
    )


def _news(
    given: Mapping[str, Any], stored: Mapping[str, Any], orders: Mapping[str, int], aliases: Mapping[str, str]
) -> dict[str, Any]:
    """What must be written for `given` to hold. Ids that may be one video's are written together."""
    groups = {id_: stem(aliases.get(id_, id_)) for id_ in (*given, *stored)}
    latest: dict[str, int] = defaultdict(int)
    for id_ in stored:
        latest[groups[id_]] = max(latest[groups[id_]], orders[id_])
    holding = {id_: value for id_, value in stored.items() if orders[id_] == latest[groups[id_]]}
    stale = {groups[id_] for id_ in (*given, *holding) if given.get(id_) != holding.get(id_)}
    return {id_: value for id_, value in given.items() if groups[id_] in stale}
