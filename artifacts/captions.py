"""The cache's captions and splits, by the ids that the caption files use.

Each run that changes something writes one file with its changes, and readers apply them in order.
"""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .cache import Cache, log_name, names_in
from .errors import CacheError


@dataclass(frozen=True)
class Changes:
    """What is now kept under these ids; None removes it."""

    captions: dict[str, Any]
    splits: dict[str, Any]
    aliases: dict[str, str] = field(default_factory=dict)  # from another name of a video, such as vid1


def caption_files(cache: Cache) -> list[Path]:
    return [cache.captions / name for name in names_in(cache.captions) if name.endswith(".json")]


def read_changes(path: Path) -> tuple[int, Changes]:
    try:
        stored = json.loads(path.read_bytes())
        tables = (dict(stored[name]) for name in ("captions", "splits"))
        return int(stored["order"]), Changes(*tables, aliases=dict(stored.get("aliases", {})))
    except (ValueError, TypeError, KeyError) as error:
        advice = "Run `vidcap-cache verify` on the cache, then read the caption files again."
        raise CacheError(f"{path} is damaged. {advice}") from error


class Captions:
    """Captions and splits, each with the time that it was given."""

    def __init__(self) -> None:
        self.captions: dict[str, list[str]] = {}
        self.splits: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        self.caption_orders: dict[str, int] = {}  # the higher, the later
        self.split_orders: dict[str, int] = {}
        self.order = 0

    def apply(self, order: int, changes: Changes) -> None:
        self.order = order
        self.aliases |= changes.aliases
        tables: list[tuple[dict[str, Any], dict[str, int], dict[str, Any]]] = [
            (self.captions, self.caption_orders, changes.captions),
            (self.splits, self.split_orders, changes.splits),
        ]
        for table, orders, values in tables:
            for id_, value in values.items():
                if value is None:
                    table.pop(id_, None)
                else:
                    table[id_], orders[id_] = value, order


class StoredCaptions(Captions):
    def __init__(self, cache: Cache) -> None:
        super().__init__()
        self.cache = cache
        for path in caption_files(cache):
            self.apply(*read_changes(path))

    def update(self, changes: Changes) -> None:
        if any(vars(changes).values()):
            order = max(time.time_ns(), self.order + 1)
            text = json.dumps({"order": order, **vars(changes)})
            self.cache.write(self.cache.captions / log_name(order, ".json"), text.encode())
            self.apply(order, changes)
