"""The version that a client and its workers must share."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path


@cache
def source_version(*packages: str) -> str:
    """With a hash of these packages' source, since two checkouts of one release can differ."""
    root, source = Path(__file__).parents[1], hashlib.sha256()
    for package in packages:
        for path in sorted((root / package).rglob("*.py")):
            source.update(path.read_bytes())
    return f"{metadata.version('vidcap')}+{source.hexdigest()[:8]}"
