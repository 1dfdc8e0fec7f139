"""The Python twins take one value wherever they take several."""

import os
from collections.abc import Iterable
from typing import Any

PathLike = str | os.PathLike[str]


def as_list(values: PathLike | Iterable[PathLike] | None) -> list[Any]:
    if values is None:
        return []
    return [values] if isinstance(values, str | os.PathLike) else list(values)
