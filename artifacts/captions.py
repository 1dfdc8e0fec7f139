"""The cache's captions and splits, by the ids that the caption files use.

Each run that changes something writes one file with its changes, and readers apply them in order.
"""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .cache import Cache, log_name, names_in
from .errors import CacheError


def caption_files(cache: Cache) -> list[Path]:
    return [cache.captions / name for name in names_in(cache.captions) if name.endswith(".json")]


def read_changes(path: Path) -> tuple[int, dict[str, Any], dict[str, Any]]:
    try:
        changes = json.loads(path.read_bytes())
        return int(changes["order"]), dict(changes["captions"]), dict(changes["splits"])
    except (ValueError, TypeError, KeyError) as error:
        advice = "Run `vidcap-cache verify` on the cache, then read the caption files again."
        raise CacheError(f"{path} is damaged. {advice}") from error


class Captions:
    """Captions and splits, each with the time that it was given."""

    def __init__(self) -> None:
        self.captions: dict[str, list[str]] = {}
        self.splits: dict[str, str] = {}
        self.caption_orders: dict[str, int] = {}  # when each was written; the higher, the later
        self.split_orders: dict[str, int] = {}
        self.order = 0

    def apply(self, order: int, captions: Mapping[str, Any], splits: Mapping[str, Any]) -> None:
        self.order = order
        tables: list[tuple[dict[str, Any], dict[str, int], Mapping[str, Any]]] = [
            (self.captions, self.caption_orders, captions),
            (self.splits, self.split_orders, splits),
        ]
        for table, orders, changes in tables:
            for id_, value in changes.items():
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

    def update(self, captions: Mapping[str, list[str] | None], splits: Mapping[str, str | None]) -> None:
        """Replace what is kept under these ids; None removes it."""
        if captions or splits:
            order = max(time.time_ns(), self.order + 1)
            text = json.dumps({"order": order, "captions": captions, "splits": splits})
            self.cache.write(self.cache.captions / log_name(order, ".json"), text.encode())
            self.apply(order, captions, splits)
