"""Which column of a table, or key of a JSON record, holds the id, the captions and the split."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..wording import quoted, some

# In order of preference: a table with both `video_id` and `id` numbers its rows with the second.
_ID_NAMES = (
    *("videoid", "vidid", "clipid", "imageid", "video", "videoname", "vidname", "clipname", "clip", "vid"),
    *("filename", "videofile", "videofilename", "file", "videopath", "filepath", "path", "image"),
    *("id", "youtubeid", "name", "key"),
)
_CAPTION_NAMES = (
    *("caption", "captions", "encap", "cap", "caps", "videocaption", "captiontext", "sentence", "sentences"),
    *("description", "descriptions", "desc", "prediction", "predictions", "pred", "hypothesis"),
    *("reference", "references", "raw", "text", "texts"),
)
_SPLIT_NAMES = ("split", "subset", "partition", "set")


@dataclass(frozen=True)
class CaptionOptions:
    """Columns to use in place of the usual names, and pairs of a split's name and its list of videos."""

    id_column: str | None = None
    caption_column: str | None = None
    split_column: str | None = None
    splits: Sequence[tuple[str, str | os.PathLike[str]]] = ()


@dataclass(frozen=True)
class Columns:
    """Positions among the names."""

    id: int | None
    captions: tuple[int, ...]
    split: int | None
    rivals: tuple[int, ...]  # others that might have held the captions


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_column_name(name: str) -> bool:
    name = plain_name(name)
    return name in _ID_NAMES or name in _CAPTION_NAMES


def find_columns(names: Sequence[str], options: CaptionOptions) -> Columns:
    """An option holds where its column exists, so that one command can read files of several layouts."""
    plain = [plain_name(name) for name in names]

    def chosen(option: str | None) -> list[int]:
        if option is None:
            return []
        if option in names:
            return [names.index(option)]
        found = [index for index, name in enumerate(plain) if name and name == plain_name(option)]
        if not found and option.isdecimal() and 0 < int(option) <= len(names):
            return [int(option) - 1]
        return found

    def usual(wanted: Sequence[str], taken: list[int]) -> list[int]:
        return [i for name in wanted for i, own in enumerate(plain) if own == name and i not in taken]

    ids, captions, splits = map(chosen, (options.id_column, options.caption_column, options.split_column))
    ids = ids or usual(_ID_NAMES, captions + splits)
    splits = splits or usual(_SPLIT_NAMES, ids[:1] + captions)
    rivals = []
    if not captions:
        unnumbered = [name.rstrip("0123456789") for name in plain]  # caption_1, caption_2, …
        free = [index for index in range(len(names)) if index not in ids[:1] + splits[:1]]
        groups = [[i for i in free if unnumbered[i] == name] for name in _CAPTION_NAMES]
        captions, *others = [group for group in groups if group] or [[]]
        rivals = [index for group in others for index in group]
    return Columns(next(iter(ids), None), tuple(captions), next(iter(splits), None), tuple(rivals))


def missing_column(kind: str, names: Sequence[str], options: CaptionOptions) -> str:
    """The cause and its cure, for `kind` "id" or "caption"."""
    among = some(filter(None, names), 12)
    if asked := getattr(options, f"{kind}_column"):
        return f"no column {quoted(asked)} (--{kind}-column) among {among}."
    return f"no {kind} column among {among}. Name it with --{kind}-column."
