"""The times of a record's or a row's sentences, as dense captioning sets give them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from .columns import plain_name
from .contents import Span

_PAIRS = ("timestamps", "timestamp", "segments", "segment")
_EDGES = (("start", "end"), ("starttime", "endtime"), ("startseconds", "endseconds"), ("startsec", "endsec"))
TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?(\d{1,9}(?:\.\d{1,20})?)")
_BETWEEN = re.compile(r"""[\s\[\](),'"]+""")


@lru_cache(maxsize=64)
def time_columns(names: tuple[str, ...]) -> tuple[int, ...]:
    """One that holds pairs of times, or those of the start and the end, or none."""
    plain = list(map(plain_name, names))
    wanted = (*((name,) for name in _PAIRS), *_EDGES)
    return next((tuple(map(plain.index, each)) for each in wanted if set(each) <= set(plain)), ())


def spans_of(values: Sequence[Any], count: int) -> list[Span]:
    """A span for each of `count` sentences, from lists or text. Raises `ValueError` with the cause."""
    times = [TIME.fullmatch(each) for each in _BETWEEN.split(str(list(values))) if each]
    numbers = [3600 * int(each[1] or 0) + 60 * int(each[2] or 0) + float(each[3]) for each in times if each]
    if len(numbers) != len(times) or len(numbers) not in (2, 2 * count):
        shown = " and ".join(map(str, values))[:60]
        raise ValueError(
            f"the times {shown} are not a start and an end for each sentence, such as 75.5 or 1:15.5."
        )
    spans = [(round(start, 3), round(end, 3)) for start, end in zip(numbers[::2], numbers[1::2], strict=True)]
    return spans * (count // len(spans))
