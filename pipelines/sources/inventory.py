"""Which videos a run is about, with their ids and content hashes."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from ...artifacts.archives import exists
from ...artifacts.errors import CacheError
from ...artifacts.manifests import Manifest, Video
from ...artifacts.stages import Source
from ...extractors.video.headers import has_edits_or_tracks
from ..console import progress
from .content import HASH_VERSION, content_hash, has_stamp, path_hash, stamp, unreadable
from .discovery import FoundVideo
from .naming import assign_ids
from .shards import Shard

_HASHED_AT_ONCE = 256
_HASHING_THREADS = 4


class Inventory:
    """Names the videos when it is made, and writes to the manifest only later."""

    def __init__(self, manifest: Manifest, found: Sequence[FoundVideo], shard: Shard) -> None:
        self.manifest = manifest
        self._hashes: dict[
            tuple[str, str], str
        ] = {}  # by path and stamp: from workers, or of files with many spans
        self._span_lock = threading.Lock()
        self._stop = threading.Event()
        self._looked: dict[Source, Video] = {}
        reserved = {id_: each for id_, each in manifest.reserved.items() if each.content or exists(each.path)}
        self._known = reserved | manifest.videos
        named = assign_ids(found, self._known, self._content_of)
        self.sources = {id_: video.source for id_, video in named.items()}  # of all the shards
        self.own = {id_: video.source for id_, video in named.items() if shard.holds(video.names[0])}
        self._stale = {id_ for id_, source in self.sources.items() if not self._is_fresh(id_, source)}

    def exchanges(self) -> list[tuple[str, str]]:
        """Each id whose file has changed, with another whose content it has taken, or which has taken its."""
        old = {id_: self._known[id_].content for id_ in self._stale & self._known.keys()}
        read = [id_ for id_ in old if old[id_] and id_ in self.own]
        if not (
            changed := [id_ for id_ in read if self._content_of(self.sources[id_]) not in (old[id_], None)]
        ):
            return []
        before = {video.content: id_ for id_, video in self._known.items()}
        after = {video.content: id_ for id_, video in self._known.items() if id_ not in self._stale}
        after |= {self._content_of(self.sources[id_]): id_ for id_ in self._stale}
        pairs = (
            (id_, before.get(self._content_of(self.sources[id_])) or after.get(old[id_]))
            for id_ in sorted(changed)
        )
        return [(id_, other) for id_, other in pairs if other]

    def reserve_ids(self) -> None:
        """Keep the new ids from other runs, until the videos have been read."""
        new = ((id_, each) for id_, each in self.sources.items() if id_ not in self._known)
        unread = {id_: Video(each.path, each.start_seconds, each.end_seconds, "", None) for id_, each in new}
        self.manifest.record("reserved", unread)

    def unread(self) -> dict[str, list[str]]:
        """By path, the ids of this shard that `identify` would have to read."""
        ids = defaultdict(list)
        for id_, source in self.own.items():
            if id_ in self._stale and source not in self._looked:
                ids[source.path].append(id_)
        return ids

    def adopt(self, hashes: Mapping[tuple[str, str], str], ids: Sequence[str]) -> None:
        """Record videos whose files were hashed elsewhere. One whose stamp differs here is read again."""
        self._hashes |= hashes
        self._record(dict(map(self._seen, ids)))
        self._stale -= set(ids)

    def identify(self) -> dict[str, Video]:
        """This shard's videos. Only those that are new or touched are read."""
        stale = [id_ for id_ in self.own if id_ in self._stale]
        if stale:
            pool = ThreadPoolExecutor(_HASHING_THREADS)
            try:
                with progress("Reading", len(stale), "videos") as advance:
                    for start in range(0, len(stale), _HASHED_AT_ONCE):
                        seen = {}
                        for video_id, video in pool.map(self._seen, stale[start : start + _HASHED_AT_ONCE]):
                            seen[video_id] = video
                            advance(1)
                        self._record(seen)
            except BaseException:
                self._stop.set()
                raise
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        videos = {id_: self.manifest.videos[id_] for id_ in self.own}
        self._record(videos)  # which are news if a damaged manifest has put them in doubt
        return videos

    def _record(self, seen: Mapping[str, Video]) -> None:
        """A new stamp only saves time, so a cache that is read-only can do without it."""
        known = self.manifest.videos
        is_same = all(
            id_ in known and replace(each, stamp=known[id_].stamp) == known[id_] for id_, each in seen.items()
        )
        with suppress(*[CacheError] * is_same):
            self.manifest.record("videos", seen)

    def identify_again(self, ids: Sequence[str]) -> Mapping[str, Video]:
        """For videos that changed under a worker."""
        self._hashes.clear()
        seen = dict(map(self._seen, ids))
        self.manifest.record("videos", seen)
        return seen

    def _is_fresh(self, video_id: str, source: Source) -> bool:
        known = self.manifest.videos.get(video_id)
        if not (
            known and known.source == source and not known.unreadable and has_stamp(source.path, known.stamp)
        ):
            return False
        return known.hash_version == HASH_VERSION or not has_edits_or_tracks(source.path)

    def _content_of(self, source: Source) -> str | None:
        if source not in self._looked:
            self._looked[source] = self._look(source)
        return self._looked[source].content

    def _seen(self, video_id: str) -> tuple[str, Video]:
        source = self.own[video_id]
        video = self._looked.pop(source, None) or self._look(source)
        known = self.manifest.videos.get(video_id)
        if video.unreadable and known and known.source == source:  # its artifacts outlive the file
            video = replace(known, unreadable=video.unreadable)
        return video_id, video

    def _look(self, source: Source) -> Video:
        place = source.path, source.start_seconds, source.end_seconds
        try:
            before = stamp(source.path)
            return Video(
                *place, before, content_hash(source, self._path_hash(source, before)), None, HASH_VERSION
            )
        except OSError as error:
            return Video(*place, "", None, unreadable(error))

    def _path_hash(self, source: Source, its_stamp: str) -> str:
        if source == Source(source.path) and (source.path, its_stamp) not in self._hashes:
            return path_hash(source.path, self._stop)
        with self._span_lock:
            if (source.path, its_stamp) not in self._hashes:
                self._hashes[source.path, its_stamp] = path_hash(source.path, self._stop)
            return self._hashes[source.path, its_stamp]
