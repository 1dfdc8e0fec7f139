"""The cache's captions and splits: by the id of the video that they are bound to, or else by their own.

Each run that changes something writes one file with its changes, and readers apply them in order.
"""

import json
import time
from dataclasses import dataclass, field
from typing import Any

from .cache import Cache
from .logs import Log


@dataclass(frozen=True)
class Changes:
    """What is now kept under these ids; None removes it."""

    captions: dict[str, Any] = field(default_factory=dict)
    splits: dict[str, Any] = field(default_factory=dict)
    aliases: dict[str, Any] = field(default_factory=dict)  # from another name of a video, such as vid1
    bound: dict[str, Any] = field(default_factory=dict)  # from a video's id to [caption file, its id there]


def _parse(data: bytes) -> tuple[int, Changes]:
    stored = json.loads(data)
    later = (dict(stored.get(name, {})) for name in ("aliases", "bound"))
    return int(stored["order"]), Changes(dict(stored["captions"]), dict(stored["splits"]), *later)


def caption_log(cache: Cache) -> Log:
    return Log(cache, cache.captions, ".json", _parse)


class StoredCaptions:
    def __init__(self, cache: Cache) -> None:
        self.captions: dict[str, list[str]] = {}
        self.splits: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        self.bound: dict[str, list[str]] = {}
        self.orders: dict[str, dict[str, int]] = {table: {} for table in vars(Changes())}  # higher is later
        self._log = caption_log(cache)
        self._order = self._log.lost_order
        for order, changes in self._log:
            self.apply(order, changes)
        self._log.warn_of(self.doubted(), "Give the caption files again")

    def doubted(self) -> set[str]:
        """The ids whose captions or split a damaged file may have replaced."""
        return {
            id_
            for table in ("captions", "splits")
            for id_, order in self.orders[table].items()
            if order < self._log.lost_order
        }

    def apply(self, order: int, changes: Changes) -> None:
        self._order = max(self._order, order)
        for table, values in vars(changes).items():
            kept, orders = getattr(self, table), self.orders[table]
            for id_, value in values.items():
                if value is not None:
                    kept[id_], orders[id_] = value, order
                elif id_ in kept:
                    del kept[id_], orders[id_]

    def update(self, changes: Changes) -> None:
        if any(vars(changes).values()):
            order = max(time.time_ns(), self._order + 1)
            self._log.append(order, json.dumps({"order": order, **vars(changes)}).encode())
            self.apply(order, changes)

    def mark_repaired(self) -> None:
        if not self.doubted():
            self._log.mark_repaired()
