"""Ids, paths, hashes and statuses. Each run appends to a file of its own, and readers merge them.

A line is `[order, table, key, value]`. For each table and key, the line of highest order holds;
a null value removes the key.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from .cache import Cache, log_name, names_in
from .errors import CacheError
from .hdf5 import read_provenance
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


_TABLES: dict[str, Any] = {"videos": Video, "outcomes": Outcome, "imports": dict, "runs": dict}


def _parse(line: bytes) -> tuple[int, str, str, Any] | None:
    try:
        order, table, key, value = json.loads(line)
        return int(order), table, str(key), value and _TABLES[table](**value)
    except (ValueError, TypeError, KeyError):
        return None


def sound_lines(lines: list[bytes]) -> list[bytes]:
    return [line for line in lines if _parse(line)]


class Manifest:
    """The merged manifests as they stood when read, and this run's additions."""

    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.videos: dict[str, Video] = {}  # by id
        self.outcomes: dict[str, Outcome] = {}  # by content
        self.imports: dict[str, dict[str, str]] = {}  # by "variant key/id"
        self.runs: dict[str, dict[str, Any]] = {}  # the last summary, by shard
        self._order = 0
        self._own: Path | None = None
        orders: dict[tuple[str, str], int] = {}
        for order, table, key, value in self._lines():
            if order >= orders.get((table, key), 0):
                orders[table, key] = order
                self._set(table, key, value)
                self._order = max(self._order, order)

    def files(self) -> list[Path]:
        folder = self.cache.manifests
        return [folder / name for name in names_in(folder) if name.endswith(".jsonl")]

    def _lines(self) -> Iterator[tuple[int, str, str, Any]]:
        for path in self.files():
            with path.open("rb") as file:
                yield from filter(None, map(_parse, file))

    def _set(self, table: str, key: str, value: Any) -> None:
        if value is None:
            getattr(self, table).pop(key, None)
        else:
            getattr(self, table)[key] = value

    def record(self, table: str, values: Mapping[str, Any], *, sync: bool = True) -> None:
        """Append those of `values` that are news."""
        news = {key: value for key, value in values.items() if getattr(self, table).get(key) != value}
        if not news:
            return
        # A clock that runs behind another machine's must not lose to what was read from it.
        self._order = max(time.time_ns(), self._order + 1)
        # After a failed write the file may end in half a line, so the next one starts another.
        path, self._own = self._own or self.cache.manifests / log_name(self._order, ".jsonl"), None
        with self.cache.writing(path.parent), path.open("a", encoding="ascii") as file:
            for key, value in news.items():
                file.write(json.dumps([self._order, table, key, value], default=_fields) + "\n")
                self._set(table, key, value)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        self._own = path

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
            return {key.removeprefix(prefix): value["content"] for key, value in mine}
        barred = {content for content, outcome in self.outcomes.items() if outcome.failure == "strict"}
        return {id_: v.content for id_, v in self.videos.items() if v.content and v.content not in barred}

    def stored(self, variant: Variant) -> dict[str, str]:
        """Those members whose artifact is there, in order of id."""
        contents = self.cache.contents(variant)
        return {id_: content for id_, content in sorted(self.members(variant).items()) if content in contents}

    def ids(self) -> list[str]:
        """Every video's id, extracted or imported."""
        return sorted({*self.videos, *(key.partition("/")[2] for key in self.imports)})


def _fields(value: Video | Outcome) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__slots__}
