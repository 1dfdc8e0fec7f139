"""Captions and splits from users' files."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .formats.columns import CaptionOptions, find_columns
from .splits import split_named
from .tables import read_rows
from .text import read_text


@dataclass(frozen=True)
class CaptionSet:
    captions: dict[str, list[str]] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_captions(
    paths: Iterable[str | os.PathLike[str]], options: CaptionOptions | None = None
) -> CaptionSet:
    result = CaptionSet()
    for path in map(Path, paths):
        (_, names), *rows = read_rows(path)
        columns = find_columns(names, options or CaptionOptions())
        if columns.id is None or not columns.captions:
            for line in read_text(path).split("\n"):
                if len(parts := line.split(None, 1)) == 2:
                    result.captions.setdefault(parts[0], []).append(parts[1])
            continue
        for _, cells in rows:
            result.captions.setdefault(cells[columns.id], []).append(cells[columns.captions[0]])
            if columns.split is not None and (split := split_named(cells[columns.split])):
                result.splits[cells[columns.id]] = split
    return result
