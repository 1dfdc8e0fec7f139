"""The Python twins take one value wherever they take several."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..artifacts.errors import require
from ..artifacts.own_code import Choice, OwnClass, parse_choice

PathLike = str | os.PathLike[str]


def as_list(values: PathLike | OwnClass | Iterable[Any] | None) -> list[Any]:
    if values is None:
        return []
    return [values] if isinstance(values, str | os.PathLike | OwnClass) else list(values)


def choices(names: Choice | Iterable[Choice] | None) -> list[Choice]:
    """Backbones or models as a user names them."""
    return [parse_choice(name) for name in as_list(names)]


def choose_cluster(scheduler: PathLike | None, client: Any, workers: int | None) -> Any:
    """A scheduler's address or file, a Dask client, or None for this machine."""
    require(scheduler is None or client is None, "give either a scheduler or a client, not both")
    cluster = client if scheduler is None else os.fspath(scheduler)
    require(cluster is None or workers is None, "--workers is for this machine; a scheduler brings its own")
    return cluster


def require_place_for_file(flag: str, path: Path) -> None:
    require(path.parent.is_dir(), f"{flag} {path}: there is no folder {path.parent}.")
    require(not path.is_dir(), f"{flag} {path} is a folder.")
