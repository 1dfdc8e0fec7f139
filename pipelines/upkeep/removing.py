"""Removing things from a cache: first a plan that can be shown, and then the deed."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from ...artifacts.cache import VARIANT_FILE, Cache, names_in
from ...artifacts.captions import Changes, StoredCaptions
from ...artifacts.damage import set_aside_in
from ...artifacts.errors import InputError, did_you_mean, require
from ...artifacts.files import TEMPORARY_SUFFIX, is_abandoned
from ...artifacts.manifests import Manifest
from ...artifacts.variants import FEATURE_KINDS, Variant, choose
from ...parsing.ids import plain_id, stem
from ...parsing.wording import counted, listed
from ..console import size
from ..dataset.cached_captions import bindings, known_videos, owners


class Removal:
    """`lines` says what would go. Leftovers of killed runs always would."""

    def __init__(
        self,
        cache: Cache,
        *,
        videos: Sequence[str] = (),
        features: Sequence[str] = (),
        variants: Sequence[str] = (),
        captions: Sequence[str] = (),
        unused: bool = False,
    ) -> None:
        self._cache, self._manifest = cache, Manifest(cache)
        self._files: dict[Path, None] = {}
        self._videos = _exact(videos, self._manifest.ids(), "video")
        self._variants = [choose(cache.variants(*FEATURE_KINDS), name, "features") for name in features]
        self._variants += [choose(cache.variants(), name, "variant") for name in variants]
        self._captions: list[str] = []
        self.lines: list[str] = []
        for variant in dict.fromkeys(self._variants):
            folder = cache.folder(variant)
            files = [folder / name for name in names_in(folder) if name != VARIANT_FILE]
            self._plan(f"{variant.label} ({variant.kind})", [*files, folder / VARIANT_FILE])
        self._plan_videos(unused)
        if captions:
            self._plan_captions(captions)
        if leftovers := self._leftovers():
            self._plan("leftovers", leftovers)

    def _plan(self, what: str, files: Collection[Path]) -> None:
        stored_bytes = 0
        for path in files:
            with suppress(FileNotFoundError):
                stored_bytes += path.lstat().st_size
        self._files |= dict.fromkeys(files)
        self.lines.append(f"{what}: {counted(len(files), 'file')}, {size(stored_bytes)}")

    def _plan_videos(self, unused: bool) -> None:
        theirs, nobodys = [], []
        for variant in set(self._cache.variants()) - {*self._variants, *self._cache.variants("transitions")}:
            members = self._owners(variant)
            kept = {content for id_, content in members.items() if id_ not in self._videos}
            owned = set(members.values())
            # What no manifest has ever named may be a running import's.
            for content in (self._cache.contents(variant) - kept) & self._manifest.ever_known:
                (theirs if content in owned else nobodys).append(self._cache.path(variant, content))
        if self._videos:
            self._plan(f"{counted(len(self._videos), 'video')} ({listed(sorted(self._videos), 20)})", theirs)
        if unused and nobodys:
            self._plan("artifacts of no video", nobodys)

    def _owners(self, variant: Variant) -> dict[str, str]:
        if variant.kind == "imported":
            return self._manifest.members(variant)
        return {id_: video.content for id_, video in self._manifest.videos.items() if video.content}

    def _plan_captions(self, names: Sequence[str]) -> None:
        stored = StoredCaptions(self._cache)
        ids = {*stored.captions, *stored.splits}
        videos = owners(stored, known_videos(self._manifest), strict=False)
        spellings = {id_: {id_, videos.get(id_, id_), *stored.bound.get(id_, ())[1:]} for id_ in ids}
        named = _exact(names, set().union(*spellings.values()), "captions of")
        self._captions = sorted(
            id_ for id_ in ids if named & (spellings[id_] if ids.isdisjoint(named) else {id_})
        )
        sentences = sum(len(stored.captions.get(id_, ())) for id_ in self._captions)
        self.lines.append(f"{counted(sentences, 'caption')}, and any split, of {listed(self._captions, 20)}")

    def _leftovers(self) -> list[Path]:
        cache = self._cache
        folders = [cache.root, cache.manifests, cache.captions, cache.calibrations]
        folders += [cache.artifacts / key for key in names_in(cache.artifacts)]
        temporary = [path for folder in folders for path in folder.glob(f".*{TEMPORARY_SUFFIX}")]
        return [
            *filter(is_abandoned, temporary),
            *(path for folder in folders for path in set_aside_in(folder)),
        ]

    def apply(self) -> None:
        with self._cache.taking_turns():
            manifest = Manifest(self._cache)
            planned_on = self._manifest.videos, self._manifest.imports
            require(
                (manifest.videos, manifest.imports) == planned_on,
                "another run has added to the cache meanwhile, so nothing was removed. Try again.",
            )
            self._remove(manifest, StoredCaptions(self._cache))

    def _remove(self, manifest: Manifest, stored: StoredCaptions) -> None:
        gone, keys = dict.fromkeys(self._captions), {variant.key for variant in self._variants}
        stored.update(Changes(gone, gone, bound=gone))
        if self._videos or self._variants:  # or another video could take their captions
            stored.update(bindings(stored, known_videos(manifest)))
        files = {f"{path.parent.name}/{path.stem}" for path in self._files}
        manifest.record("made", {each: None for each in manifest.made if each in files or each[:16] in keys})
        # Files go first: if this is cut short, what is still listed can be named again.
        for path in self._files:
            with self._cache.writing(path.parent):
                path.unlink(missing_ok=True)
        for variant in self._variants:
            with suppress(OSError):  # another run may be writing there
                self._cache.folder(variant).rmdir()
        entries = (entry.partition("/") for entry in manifest.imports)
        manifest.record(
            "imports", {f"{key}/{id_}": None for key, _, id_ in entries if key in keys or id_ in self._videos}
        )
        # While its captions stay, a video's id is kept for it.
        reserved = {id_: manifest.videos.get(id_) if id_ in stored.bound else None for id_ in self._videos}
        manifest.record("reserved", gone | reserved)
        manifest.record("videos", dict.fromkeys(self._videos))
        if self._videos:
            kept = {video.content for video in manifest.videos.values()}
            manifest.record("outcomes", dict.fromkeys(manifest.outcomes.keys() - kept))


def _exact(names: Sequence[str], ids: Collection[str], what: str) -> set[str]:
    """Nothing is removed on a guess, so a name must be a whole id."""
    known = set(ids)
    chosen = {name if name in known else plain_id(name) for name in names}
    for name in sorted(chosen - known):
        raise InputError(f'the cache has no {what} "{name}".{did_you_mean(stem(name), known)}')
    return chosen
