"""Ids, paths, hashes and statuses. Each run writes files of its own, and readers merge them.

A line is `[order, table, key, value]`. For each table and key, the line of highest order holds;
a null value removes the key.
"""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .cache import Cache
from .errors import CacheError
from .hdf5 import read_provenance
from .logs import Log
from .stages import Source
from .variants import Variant

Status = Literal["ok", "damaged", "failed"]
Failure = Literal["refused", "strict", "unreadable", "changed", "timeout", "crash"]


@dataclass(frozen=True, slots=True)
class Video:
    """Where a video was last seen. While its stamp is the same, so is its content."""

    path: str
    start_seconds: float | None
    end_seconds: float | None
    stamp: str
    content: str | None  # None if it has never been read
    unreadable: str | None = None  # why it could not be read the last time
    hash_version: int = 1  # of the rule by which `content` was taken

    @property
    def source(self) -> Source:
        return Source(self.path, self.start_seconds, self.end_seconds)


@dataclass(frozen=True, slots=True)
class Outcome:
    """How the last extraction of some content ended."""

    status: Status
    cause: str | None = None
    failure: Failure | None = None
    request: str | None = None  # a hash of what was asked for, when it failed

    @property
    def explanation(self) -> str:
        return (
            f"damaged, and --strict was given: {self.cause}" if self.failure == "strict" else self.cause or ""
        )


def stored_outcome(cache: Cache, variant: Variant, content: str) -> Outcome:
    """What the decode that made an artifact found."""
    try:
        damage = read_provenance(cache.path(variant.lineage[0], content))["damage"]
    except CacheError as error:
        return Outcome("failed", str(error), "unreadable")
    return Outcome("damaged", damage) if damage else Outcome("ok")


@dataclass(frozen=True, slots=True)
class Content:
    content: str


_TABLES: dict[str, Any] = {
    "videos": Video,
    "reserved": Video,
    "outcomes": Outcome,
    "imports": Content,
    "made": Content,
    "runs": dict,
}


def _parse(data: bytes) -> list[tuple[int, str, str, Any]]:
    lines = data.split(b"\n")[:-1]  # the first release appended, so a kill may have cut its last line short
    return [
        (int(order), table, str(key), None if value is None else _TABLES[table](**value))
        for order, table, key, value in json.loads(b"[%b]" % b",".join(lines))
    ]


def manifest_log(cache: Cache) -> Log:
    return Log(cache, cache.manifests, ".jsonl", _parse)


class Manifest:
    """The merged manifests as they stood when read, and this run's additions."""

    def __init__(self, cache: Cache) -> None:
        self.cache, self._log = cache, manifest_log(cache)
        self.videos: dict[str, Video] = {}  # by id
        self.reserved: dict[str, Video] = {}  # ids of videos that are not read yet, or were removed
        self.outcomes: dict[str, Outcome] = {}  # by content
        self.imports: dict[str, Content] = {}  # by "variant key/id"
        self.made: dict[str, Content] = {}  # by "variant key/content": what extraction has stored
        self.runs: dict[str, dict[str, Any]] = {}  # the last summary, by shard
        self.ever_known: set[str] = set()  # contents, with those that have been replaced
        self._order, self._lines_written = 0, 1
        self._unwritten: list[str] = []
        orders: dict[tuple[str, str], int] = {}
        for lines in self._log:
            for order, table, key, value in lines:
                self.ever_known.add(getattr(value, "content", ""))
                if order >= orders.get((table, key), 0):
                    orders[table, key] = order
                    self._set(table, key, value)
                    self._order = max(self._order, order)
        entries = ((table, key) for table in ("videos", "imports") for key in getattr(self, table))
        self._doubted = {entry for entry in entries if orders[entry] < self._log.lost_order}
        ids = {key.partition("/")[2] if table == "imports" else key for table, key in self._doubted}
        self._log.warn_of(ids, "Extract or import them again")

    def _set(self, table: str, key: str, value: Any) -> None:
        if value is None:
            getattr(self, table).pop(key, None)
        else:
            getattr(self, table)[key] = value

    def record(self, table: str, values: Mapping[str, Any], *, wait: float = 0) -> None:
        """Write those of `values` that are news, once more lines than `wait` times this run's so far are due.

        So the wait grows with the job, and a million videos take a few hundred files.
        """
        # A clock that runs behind another machine's must not lose to what was read from it.
        self._order = max(time.time_ns(), self._order + 1, self._log.lost_order + 1)
        for key, value in values.items():
            if getattr(self, table).get(key) != value or (table, key) in self._doubted:
                self._unwritten.append(json.dumps([self._order, table, key, value], default=_fields) + "\n")
                self._doubted.discard((table, key))
                self._set(table, key, value)
        if len(self._unwritten) > wait * self._lines_written:
            lines, self._unwritten = self._unwritten, []
            self._log.append(self._order, "".join(lines).encode())
            self._lines_written += len(lines)

    def mark_repaired(self) -> None:
        """Forget the damaged files, once all that they may have replaced has been given again."""
        if not self._doubted:
            self._log.mark_repaired()

    def outcome(self, video_id: str) -> Outcome | None:
        """None while the video waits for its first extraction."""
        video = self.videos[video_id]
        if video.unreadable or video.content is None:
            return Outcome("failed", video.unreadable, "unreadable")
        return self.outcomes.get(video.content)

    def members(self, variant: Variant) -> dict[str, str]:
        """From id to content hash, for the videos that have, or could have, a variant's artifact."""
        if variant.kind == "imported":
            prefix = f"{variant.key}/"
            mine = (item for item in self.imports.items() if item[0].startswith(prefix))
            return {key.removeprefix(prefix): value.content for key, value in mine}
        barred = {content for content, outcome in self.outcomes.items() if outcome.failure == "strict"}
        return {id_: v.content for id_, v in self.videos.items() if v.content and v.content not in barred}

    def stored(self, variant: Variant) -> dict[str, str]:
        """Those members whose artifact is there, in order of id."""
        contents = self.cache.contents(variant)
        return {id_: content for id_, content in sorted(self.members(variant).items()) if content in contents}

    def ids(self) -> list[str]:
        """Every video's id, extracted or imported."""
        return sorted({*self.videos, *(key.partition("/")[2] for key in self.imports)})


def _fields(value: Video | Outcome | Content) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__slots__}
