"""Naming a command's videos and binding its captions: first a plan that may be refused, and then the deed."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...artifacts.cache import Cache, names_in
from ...artifacts.captions import Changes, StoredCaptions
from ...artifacts.errors import require
from ...artifacts.manifests import Manifest
from ...parsing.captions import CaptionFiles, CaptionSet
from ...parsing.wording import counted, listed
from ..console import note, warn
from ..dataset.cached_captions import CaptionView, Videos, bindings, known_videos, no_match, view_of
from ..sources.discovery import FoundVideo
from ..sources.inventory import Inventory
from ..sources.naming import assign_ids
from ..sources.shards import Shard
from .binding import Binder
from .segments import cut_into_segments


@dataclass(frozen=True)
class Given:
    videos: Sequence[FoundVideo] | None  # None stands for the cache's own
    captions: CaptionFiles | None
    segments: bool
    shard: Shard


class Intake:
    """Making one changes nothing in the cache."""

    def __init__(self, cache: Cache, given: Given) -> None:
        self._cache, self._given, self._receipts = cache, given, names_in(cache.receipts)
        self.manifest, self.stored = Manifest(cache), StoredCaptions(cache)
        known, videos = known_videos(self.manifest), given.videos
        # Before the new videos count, so that none of them takes what an earlier one has.
        self._settled = bindings(self.stored, known)
        self._before = view_of(self.stored, known, strict=False)
        self._set: CaptionSet | None = None
        self._origins: dict[str, list[str]] = {}
        if given.segments:
            whole = assign_ids(videos or [], {}, lambda source: None)
            self._bind({id_: each.source for id_, each in whole.items()}, list(whole))
            assert self._set is not None
            videos, self._set = cut_into_segments(whole, self._set)
            self._origins = {each.names[0]: ["", each.names[0]] for each in videos}
        if videos is None:
            videos = [FoundVideo(video.source, (id_,)) for id_, video in self.manifest.videos.items()]
        self.inventory = Inventory(self.manifest, videos, given.shard)
        self._videos = known | self.inventory.sources
        self.new_ids = self._videos.keys() - known.keys()
        if not given.segments:
            self._bind(self._videos, list(self.inventory.sources))
        self._refuse_exchanges()

    def _bind(self, videos: Videos, named: list[str]) -> None:
        if (files := self._given.captions) is None:
            return
        contents = {id_: video.content for id_, video in self.manifest.videos.items()}
        aliases = self.stored.aliases | files.aliases
        binder = Binder(videos, named, aliases, self._before.captions, self.stored.bound, contents)
        owners = binder.owners(files)
        self._set = files.joined(owners)
        for file, own in sorted(
            zip(files.everything, owners, strict=True), key=lambda each: not each[0].is_list
        ):
            self._origins |= {video: binder.origin(file, id_) for id_, video in own.items()}

    def _refuse_exchanges(self) -> None:
        """A replaced file keeps its captions. That may be wrong if files have traded names."""
        captioned, given = self._before.captions, self._set.captions if self._set else {}
        for id_, other in self.inventory.exchanges():
            require(
                id_ not in captioned or id_ in given,
                f'the files of "{id_}" and "{other}" were renamed or overwritten, so that one holds what '
                "the other did. Their captions could go with the name or with the video: give them again "
                "with --captions.",
            )

    @property
    def has_captions(self) -> bool:
        return bool(self.stored.captions or (self._set and self._set.captions))

    def store(self) -> "Intake":
        """Returns the intake that was stored: a new one, if another run has written since this was made."""
        self._cache.create()
        with self._cache.taking_turns():
            intake = (
                self if names_in(self._cache.receipts) == self._receipts else Intake(self._cache, self._given)
            )
            intake._store()
        return intake

    def _store(self) -> None:
        stored, news = self.stored, self._news()
        self.inventory.reserve_ids()
        if self.new_ids or any(vars(news).values()):
            stored.update(self._settled)
            stored.update(bindings(stored, self._videos))
            stored.update(self._news())
        if self._set and self._given.captions:
            stored.mark_repaired()
            self._report(self._given.captions, self._set)

    def _news(self) -> Changes:
        """What must be written for the given captions and splits to hold."""
        if (given := self._set) is None:
            return Changes()
        stored, now, doubted = (
            self.stored,
            view_of(self.stored, self._videos, strict=False),
            self.stored.doubted(),
        )
        captions, splits = (
            {id_: value for id_, value in wanted.items() if kept.get(id_) != value or id_ in doubted}
            for wanted, kept in ((given.captions, now.captions), (given.splits, now.splits))
        )
        dropped = dict.fromkeys(_unlisted(now, given))
        bound = {
            id_: self._origins.get(id_)
            for id_ in (*captions, *splits)
            if id_ in captions or id_ not in stored.bound
        }
        return Changes(
            captions, dropped | splits, dict(given.aliases.items() - stored.aliases.items()), bound
        )

    def _report(self, files: CaptionFiles, given: CaptionSet) -> None:
        before, captions = self._before, given.captions
        for line in files.readings():
            note(line)
        warn(*given.notes)
        if not self._given.segments and (timed := [str(each.path) for each in files.files if each.has_times]):
            warn(
                f"Passed over the times in {listed(timed)}, so each sentence goes to its whole video. "
                "To make a clip of each, add --segments."
            )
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
        if moved := [id_ for id_, split in given.splits.items() if before.splits.get(id_, split) != split]:
            warn(f"{counted(len(moved), 'video')} changed split: {listed(moved)}")
        if dropped := _unlisted(before, given):
            count = counted(len(dropped), "video")
            warn(f"--split replaces the earlier list, and leaves {count} in no split: {listed(dropped)}")
        if captions and self._videos and captions.keys().isdisjoint(self._videos):
            warn(f"warning: {no_match(captions, self._videos)}")


def _unlisted(seen: CaptionView, given: CaptionSet) -> list[str]:
    return [
        id_ for id_, split in seen.splits.items() if split in given.whole_splits and id_ not in given.splits
    ]
