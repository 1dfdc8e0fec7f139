"""Small answers that took seconds to find, kept between runs. Losing one only costs those seconds."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from ...artifacts.files import digest, write_atomically


def home() -> Path:
    """Where vidcap keeps what does not belong to one cache. The Hub's files stay in the Hub's own folder."""
    if folder := os.environ.get("VIDCAP_HOME"):
        return Path(folder).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vidcap"


def recall(key: str) -> Any:
    """What was remembered under `key`, or None."""
    try:
        return json.loads(_path(key).read_bytes())
    except (OSError, ValueError):
        return None


def remember(key: str, note: Any) -> None:
    path = _path(key)
    with contextlib.suppress(OSError):  # a read-only home only makes reruns slower
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(note).encode())


def _path(key: str) -> Path:
    return home() / "notes" / f"{digest(os.fsencode(key))[:32]}.json"
