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
    *("id", "youtubeid", "name", "key", "videos"),
)
REFERENCE_NAMES = ("reference", "references", "groundtruth", "gtcaption", "gtcaptions")
PREDICTION_NAMES = (
    *("prediction", "predictions", "pred", "predictedcaption", "generatedcaption", "hypothesis"),
    *("predcaption", "predictedtext", "generatedtext"),
)
CONVERSATION_NAMES = ("conversations", "messages")
_CAPTION_NAMES = (
    *("caption", "captions", "encap", "cap", "caps", "videocaption", "captiontext", "sentence", "sentences"),
    *("description", "descriptions", "desc", *REFERENCE_NAMES, *PREDICTION_NAMES, "raw", "text", "texts"),
    *CONVERSATION_NAMES,
)
_SPLIT_NAMES = ("split", "splits", "datasplit", "subset", "partition", "set")
COLUMN_OPTIONS = ("id_column", "caption_column", "split_column")


@dataclass(frozen=True)
class CaptionOptions:
    """Columns to use in place of the usual names, and pairs of a split's name and its list of videos."""

    id_column: str | None = None
    caption_column: str | None = None
    split_column: str | None = None
    splits: Sequence[tuple[str, str | os.PathLike[str]]] = ()
    preferred: tuple[str, ...] = ()  # usual names of a caption column, to try before the others
    encoding: str | None = None  # of the files that are not Unicode
    numbers_yield: bool = False  # a column's number does not apply where the header has the usual names
    caption_flag: str = "--caption-column"  # as advice calls it
    timed: bool = False  # each sentence's times are wanted, so they must be in order


@dataclass(frozen=True)
class Columns:
    """Positions among the names."""

    id: int | None
    captions: tuple[int, ...]
    split: int | None
    other_ids: tuple[int, ...] = ()  # columns that might have been chosen instead
    other_captions: tuple[int, ...] = ()
    options: frozenset[str] = frozenset()  # those whose column is here

    def lists_splits(self, names: Sequence[str]) -> bool:
        """Whether there are ids and splits, and nothing that could be captions under another name."""
        return self.split is not None and sum(map(bool, names)) == 2 + len(self.other_ids)


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_id_name(name: str) -> bool:
    return plain_name(name) in _ID_NAMES


def is_column_name(name: str) -> bool:
    name = plain_name(name)
    return name in _ID_NAMES or name in _CAPTION_NAMES


def find_columns(names: Sequence[str], options: CaptionOptions) -> Columns:
    """An option holds where its column exists, so that one command can read files of several layouts."""
    asked = [getattr(options, name) for name in COLUMN_OPTIONS]
    if options.numbers_yield and (usual := _find(tuple(names), options.preferred, None, None, None)).captions:
        asked = [None if usual.id is not None and (each or "").isdecimal() else each for each in asked]
    return _find(tuple(names), options.preferred, *asked)


@lru_cache(maxsize=64)  # JSON records repeat their keys
def _find(names: tuple[str, ...], preferred: tuple[str, ...], *options: str | None) -> Columns:
    plain = [plain_name(name) for name in names]

    def chosen(option: str | None) -> list[int]:
        if not option:
            return []
        found = [index for index, name in enumerate(names) if name == option]
        found = found or [index for index, name in enumerate(plain) if name and name == plain_name(option)]
        if not found and option.isdecimal() and len(option) < 9 and 0 < int(option) <= len(names):
            return [int(option) - 1]
        return found

    def usual(wanted: Sequence[str], taken: list[int]) -> list[int]:
        return [i for name in wanted for i, own in enumerate(plain) if own == name and i not in taken]

    ids, captions, splits = asked = [chosen(option) for option in options]
    used = frozenset(name for name, found in zip(COLUMN_OPTIONS, asked, strict=True) if found)
    ids = ids or usual(_ID_NAMES, captions + splits)
    splits = splits or usual(_SPLIT_NAMES, ids[:1] + captions)
    others = []
    if not captions:
        unnumbered = [name.rstrip("0123456789") for name in plain]  # caption_1, caption_2, …
        free = [index for index in range(len(names)) if index not in ids[:1] + splits[:1]]
        wanted = dict.fromkeys(preferred + _CAPTION_NAMES)
        groups = [[index for index in free if unnumbered[index] == name] for name in wanted]
        captions, *others = [group for group in groups if group] or [[]]
    rivals = tuple(index for group in others for index in group)
    return Columns(
        next(iter(ids), None), tuple(captions), next(iter(splits), None), tuple(ids[1:]), rivals, used
    )


def _flag(kind: str, options: CaptionOptions) -> str:
    return options.caption_flag if kind == "caption" else f"--{kind}-column"


def choice_note(names: Sequence[str], columns: Columns, options: CaptionOptions, *, ids: bool) -> list[str]:
    """Say which column was taken, where another has a usual name too."""
    choices = [("caption", columns.captions, columns.other_captions)]
    if ids and columns.id is not None:
        choices.append(("id", (columns.id,), columns.other_ids))
    return [
        f"{kind}s are from {some(names[i] for i in taken)}, not {some(names[i] for i in others)}. "
        f"To change that, pass {_flag(kind, options)}."
        for kind, taken, others in choices
        if others
    ]


def missing_column(kind: str, names: Sequence[str], options: CaptionOptions) -> str:
    """The cause and its cure, for `kind` "id" or "caption"."""
    among = some(filter(None, names), 12)
    if asked := getattr(options, f"{kind}_column"):
        return f"no column {quoted(asked)} ({_flag(kind, options)}) among {among}."
    return f"no {kind} column among {among}. Name it with {_flag(kind, options)}."
