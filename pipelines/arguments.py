"""The Python twins take one value wherever they take several."""

import os
from collections.abc import Iterable
from typing import Any

from ..artifacts.own_code import Choice, OwnClass, parse_choice

PathLike = str | os.PathLike[str]


def as_list(values: PathLike | OwnClass | Iterable[Any] | None) -> list[Any]:
    if values is None:
        return []
    return [values] if isinstance(values, str | os.PathLike | OwnClass) else list(values)


def choices(names: Choice | Iterable[Choice] | None) -> list[Choice]:
    """Backbones or models as a user names them."""
    return [parse_choice(name) for name in as_list(names)]
