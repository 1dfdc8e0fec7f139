"""The version that a client and its workers must share."""

import hashlib
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

_PACKAGES = ("artifacts", "captioners", "extractors", "parsing", "pipelines", "trajectories")


def source_files() -> list[Path]:
    """Found by importing the packages, so that a folder that has moved is an error and not an empty list."""
    root = __name__.partition(".")[0]
    folders = (folder for name in _PACKAGES for folder in import_module(f"{root}.{name}").__path__)
    return [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]


@cache
def source_version() -> str:
    """With a hash of all the source, since two checkouts of one release can differ."""
    source = hashlib.sha256(b"".join(path.read_bytes() for path in source_files()))
    return f"{metadata.version('vidcap')}+{source.hexdigest()[:8]}"
