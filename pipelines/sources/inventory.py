"""Which videos a run is about, with their ids and content hashes."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ...artifacts.manifests import Manifest, Video
from ...artifacts.stages import Source
from ..console import progress
from .content import content_hash, has_stamp, path_hash, stamp, unreadable
from .discovery import FoundVideo
from .naming import assign_ids
from .shards import Shard

_HASHED_AT_ONCE = 256
_HASHING_THREADS = 4


class Inventory:
    """Names the videos when it is made, and writes to the manifest only in `identify`."""

    def __init__(self, manifest: Manifest, found: Sequence[FoundVideo], shard: Shard) -> None:
        self.manifest = manifest
        self._span_hashes: dict[tuple[str, str], str] = {}  # many spans may lie in one long file
        self._span_lock = threading.Lock()
        self._stop = threading.Event()
        self._looked: dict[Source, Video] = {}
        named = assign_ids(found, manifest.videos, self._content_of)
        self.ids = list(named)
        self._sources = {id_: video.source for id_, video in named.items() if shard.holds(video.names[0])}

    @classmethod
    def of_cache(cls, manifest: Manifest, shard: Shard) -> "Inventory":
        """The videos that the cache knows, where they were last seen."""
        return cls(
            manifest, [FoundVideo(video.source, (id_,)) for id_, video in manifest.videos.items()], shard
        )

    def identify(self) -> dict[str, Video]:
        """This shard's videos. Only those that are new or touched are read."""
        stale = [id_ for id_, source in self._sources.items() if not self._is_fresh(id_, source)]
        if stale:
            pool = ThreadPoolExecutor(_HASHING_THREADS)
            try:
                with progress("Reading", len(stale), "videos") as advance:
                    for start in range(0, len(stale), _HASHED_AT_ONCE):
                        seen = {}
                        for video_id, video in pool.map(self._seen, stale[start : start + _HASHED_AT_ONCE]):
                            seen[video_id] = video
                            advance(1)
                        self.manifest.record("videos", seen)
            except BaseException:
                self._stop.set()
                raise
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        return {id_: self.manifest.videos[id_] for id_ in self._sources}

    def identify_again(self, ids: Sequence[str]) -> Mapping[str, Video]:
        """For videos that changed under a worker."""
        self._span_hashes.clear()
        seen = dict(map(self._seen, ids))
        self.manifest.record("videos", seen)
        return seen

    def _is_fresh(self, video_id: str, source: Source) -> bool:
        known = self.manifest.videos.get(video_id)
        return bool(
            known and known.source == source and not known.unreadable and has_stamp(source.path, known.stamp)
        )

    def _content_of(self, source: Source) -> str | None:
        if source not in self._looked:
            self._looked[source] = self._look(source)
        return self._looked[source].content

    def _seen(self, video_id: str) -> tuple[str, Video]:
        source = self._sources[video_id]
        video = self._looked.pop(source, None) or self._look(source)
        known = self.manifest.videos.get(video_id)
        if video.unreadable and known and known.source == source:  # its artifacts outlive the file
            video = replace(known, unreadable=video.unreadable)
        return video_id, video

    def _look(self, source: Source) -> Video:
        place = source.path, source.start_seconds, source.end_seconds
        try:
            before = stamp(source.path)
            return Video(*place, before, content_hash(source, self._path_hash(source, before)))
        except OSError as error:
            return Video(*place, "", None, unreadable(error))

    def _path_hash(self, source: Source, its_stamp: str) -> str:
        if source == Source(source.path):
            return path_hash(source.path, self._stop)
        with self._span_lock:
            if (source.path, its_stamp) not in self._span_hashes:
                self._span_hashes[source.path, its_stamp] = path_hash(source.path, self._stop)
            return self._span_hashes[source.path, its_stamp]
