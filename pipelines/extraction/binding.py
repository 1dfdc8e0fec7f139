"""The video that each id of a caption file means: beside the file, in the command, or in the cache."""

# Paths are plain strings, as in discovery.
# ruff: noqa: PTH100, PTH113, PTH118, PTH120

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache, cached_property

from ...artifacts.errors import require
from ...artifacts.stages import Source
from ...parsing.captions import CaptionFiles
from ...parsing.formats.contents import Contents
from ...parsing.ids import VIDEO_SUFFIXES, parts_of, without_extension
from ...parsing.text import error_at
from ...parsing.wording import quoted, some
from ..dataset.cached_captions import Videos, find_owners
from ..sources.content import path_hash


class Binder:
    """`videos` are the cache's and the command's, and `named` the command's.

    `captions`, `bound` and `contents` are what the cache holds of each video.
    """

    def __init__(
        self,
        videos: Videos,
        named: Collection[str],
        aliases: Mapping[str, str],
        captions: Mapping[str, list[str]],
        bound: Mapping[str, list[str]],
        contents: Mapping[str, str | None],
    ) -> None:
        self._videos, self._named, self._aliases = videos, set(named), aliases
        self._captions, self._contents = captions, contents
        self._earlier = {tuple(origin): id_ for id_, origin in bound.items() if id_ in videos}
        self._real = cache(lambda path: str(os.path.realpath(path)))
        self._paths = {id_: each.path for id_, each in videos.items() if each and each == Source(each.path)}
        self._by_place: dict[str, list[str]] = defaultdict(list)
        for id_, path in self._paths.items():
            for spelling in {path, without_extension(path)}:
                self._by_place[self._place(spelling)].append(id_)

    def _place(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._real(folder), name)

    def origin(self, file: Contents, id_: str) -> list[str]:
        return [self._real(file.path), id_]

    def owners(self, files: CaptionFiles) -> list[dict[str, str]]:
        """For each file, from its ids to the videos that they mean. Raises where an id fits several."""
        beside = [self._beside(file) for file in files.everything]
        rest = [
            [id_ for id_ in file.captions if id_ not in own]
            for file, own in zip(files.everything, beside, strict=True)
        ]
        ids = dict.fromkeys(id_ for each in rest for id_ in each)
        named = {id_: self._videos[id_] for id_ in self._named}
        in_cache = find_owners(ids, self._videos, self._aliases, strict=False)
        in_command = find_owners(ids, named, self._aliases, strict=False)
        taken = {*in_cache.values(), *(video for own in beside for video in own.values())}
        for file, own, others in zip(files.everything, beside, rest, strict=True):
            for id_ in others:
                if video := self._choose(file, id_, in_command.get(id_), in_cache.get(id_), taken):
                    own[id_] = video
        left = [id_ for own, each in zip(beside, rest, strict=True) for id_ in each if id_ not in own]
        free = {id_: each for id_, each in self._videos.items() if id_ in named or id_ not in taken}
        find_owners(left, free, {}, strict=True)
        for file, own in zip(files.everything, beside, strict=True):
            if (
                file.ids_are_words
                and self._videos
                and 2 * len(own) <= len(file.captions)
                and not self._aliases
            ):
                strangers = some(sorted(file.captions.keys() - own))
                cause = f"its lines begin with words that name no video: {strangers}."
                raise error_at(file.path, None, f"{cause} If those are ids, put a tab after each.")
        return beside

    def _beside(self, file: Contents) -> dict[str, str]:
        folder = os.path.dirname(os.path.abspath(file.path))
        ids = [id_ for id_ in file.captions if id_.isprintable()] if self._paths else []
        found = {id_: self._by_place.get(self._place(os.path.join(folder, id_)), ()) for id_ in ids}
        return {id_: videos[0] for id_, videos in found.items() if len(videos) == 1}

    def _choose(
        self, file: Contents, id_: str, new: str | None, old: str | None, taken: set[str]
    ) -> str | None:
        """`new` is the command's video that the id fits, and `old` the one that it fits best of all."""
        # A file that is given again never moves the captions that it gave before.
        known = (self._earlier.get((name, id_)) for name in (self._real(file.path), ""))
        earlier = [each for each in known if each]
        if same := [each for each in earlier if self._captions.get(each) == file.captions[id_]]:
            return same[0]
        if new:  # unless one file captions both
            return old if old and old != new and new in taken else new
        if by_this_file := self._earlier.get(tuple(self.origin(file, id_))):
            return by_this_file
        if old and self._captions.get(old) == file.captions[id_]:
            return old
        if old in self._paths:
            self._refuse_namesakes(file, id_, old, taken)
        return old

    def _refuse_namesakes(self, file: Contents, id_: str, video: str, taken: set[str]) -> None:
        """An id such as `01` was the first such video's by chance, so it may mean a later one as well."""
        path, parts = self._paths[video], parts_of(id_)
        rivals = [
            other
            for other in self._ending_in.get(parts, ())
            if other not in taken and self._root(other) != self._root(video)
        ]
        require(
            not rivals,
            f"{file.path}: the id {quoted(id_)} fits {some([path, *map(self._paths.__getitem__, rivals)])}. "
            "Write more of its path, or give its videos in the same command.",
        )
        folder = os.path.dirname(os.path.abspath(file.path))
        for other in (os.path.join(folder, id_ + suffix) for suffix in ("", os.path.splitext(path)[1])):  # noqa: PTH122
            with suppress(OSError, ValueError):
                if other.lower().endswith(tuple(VIDEO_SUFFIXES)) and os.path.isfile(other):
                    require(
                        path_hash(other)[:32] == self._contents.get(video),
                        f"{file.path}: the id {quoted(id_)} fits {other} beside it, and {path} in the cache. "
                        "Give the videos that it means in the same command.",
                    )

    def _root(self, video: str) -> tuple[str, ...]:
        """The folder from which its id counts."""
        return parts_of(self._paths[video])[: -len(parts_of(video))]

    @cached_property
    def _ending_in(self) -> dict[tuple[str, ...], list[str]]:
        videos = defaultdict(list)
        for id_ in self._paths:
            parts = parts_of(id_)
            for start in range(len(parts)):
                videos[parts[start:]].append(id_)
        return videos
