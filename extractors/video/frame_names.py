"""Which files in a folder are the numbered frames of one video."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

PICTURE_SUFFIXES = frozenset({"jpg", "jpeg", "png", "bmp", "webp", "tif", "tiff", "ppm", "pgm"})
_NUMBER = re.compile(r"([0-9]+)")
_DECIMAL = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_COUNTER_AFTER_DOT = re.compile(r"[0-9]\.[0-9]+0(?![0-9])")


def numbered_series(names: Iterable[str]) -> list[list[str]]:
    """Group pictures whose names differ only in their numbers: longest first, each in natural order."""
    series: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in names:
        stem, _, suffix = name.rpartition(".")
        if suffix.lower() in PICTURE_SUFFIXES and not name.startswith("."):
            parts = _NUMBER.split(stem.lower())
            if len(parts) > 1:
                series[tuple(parts[::2])].append(name)
    # Of equally long series, colour frames come before the optical flow that is often kept beside them.
    order = sorted(series, key=lambda words: (-len(series[words]), "flow" in "".join(words), words))
    return [
        [name for _, name in sorted(zip(_numbers(series[key]), series[key], strict=True))] for key in order
    ]


def frame_files(folder: str | os.PathLike[str]) -> list[Path]:
    """The folder's longest series of numbered pictures, in natural order: 2.jpg before 10.jpg."""
    with os.scandir(folder) as entries:
        series = numbered_series(entry.name for entry in entries if not entry.is_dir(follow_symlinks=False))
    return [Path(folder, name) for name in series[0]] if series else []


def varying_numbers(series: list[str]) -> int:
    """How many of the numbers in the names change. More than one may mean several videos' frames."""
    columns = zip(*_numbers(series), strict=True)
    return sum(len(set(column)) > 1 for column in columns)


def _numbers(series: list[str]) -> list[list[int]] | list[list[Decimal]]:
    """The numbers in each name. 0.25 is a time before 0.5, unless a name like 7.10 shows that they count."""
    joined = "/".join(series)
    if re.search(r"[0-9]\.[0-9]", joined) and not _COUNTER_AFTER_DOT.search(joined):
        return [[Decimal(number) for number in _DECIMAL.findall(name)] for name in series]
    return [[int(number) for number in _NUMBER.findall(name)] for name in series]
