"""Matching ids where one that fits several videos should not stop the work."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from ..artifacts.errors import InputError
from ..parsing.ids import match_ids, plain_id, without_extension


def stem(id_: str) -> str:
    """What all spellings of one video's id have in common."""
    return without_extension(plain_id(id_)).rpartition("/")[2]


def match_where_clear(ids: Collection[str], video_ids: Collection[str]) -> dict[str, str]:
    """As `match_ids`, but where a stem is ambiguous, only an exact id matches."""
    with suppress(InputError):
        return match_ids(ids, video_ids)
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((ids, video_ids)):
        for name in names:
            groups[stem(name)][side].append(name)
    matches = {id_: id_ for id_ in set(ids) & set(video_ids)}
    for group in groups.values():
        with suppress(InputError):
            matches |= match_ids(*group)
    return matches
