"""What a reader finds in one file."""

import copy
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from ...artifacts.errors import InputError
from ..ids import LONGEST_ID
from ..splits import split_named
from ..text import error_at
from ..wording import quoted, some
from .columns import Columns

LONGEST_CAPTION = 131_072  # characters, as of a cell of CSV
Span = tuple[float, float]  # seconds


class Contents:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.captions: dict[str, list[str]] = {}  # every id that the file names, with captions or not
        self.splits: dict[str, str] = {}
        self.aliases: dict[str, str] = {}  # another name for a video -> its id
        self.empty: list[str] = []  # an id for each empty caption
        self.is_list = False  # of ids alone, whose split the file's name must give
        self.split_fault: InputError | None = None  # raised only where splits matter
        self.skipped: defaultdict[str, list[int]] = defaultdict(list)  # a reason -> the lines
        self.notes: list[str] = []
        self.layout = ""
        self.columns: dict[str, str] = {}  # a column's name -> what was taken from it, or "" for nothing
        self.has_times = False
        self.timed: dict[str, list[tuple[Span, str]]] = {}  # those of `captions` with times, where wanted
        self.ids_are_words = False  # so that they may be the first words of captions that have no ids
        self.is_beside_videos = False  # by its kind, so that its folder's name may give the split

    def add(self, id_: str, caption: str, span: Span | None = None) -> None:
        captions = self.captions.get(id_)
        if captions is None:
            captions = self.name(id_)
        if len(caption) > LONGEST_CAPTION:
            cause = f"a caption of {quoted(id_)} is over {LONGEST_CAPTION:,} characters, which is the limit."
            raise error_at(self.path, None, cause)
        if not caption.isascii():  # one spelling for an accent, and for a space
            caption = unicodedata.normalize("NFC", caption).replace("\xa0", " ")
        if not (caption := caption.strip()):
            self.empty.append(id_)
        elif "\n" in caption or "\r" in caption:
            captions.append(" ".join(caption.split()))
        else:
            captions.append(caption)
        if span and caption:
            self.timed.setdefault(id_, []).append((span, captions[-1]))

    def name(self, id_: str) -> list[str]:
        if len(id_) > LONGEST_ID:
            raise error_at(self.path, None, f"the id {quoted(id_)} is over {LONGEST_ID:,} characters long.")
        return self.captions.setdefault(id_, [])

    def took(self, names: Sequence[str], columns: Columns, *, ids: bool = True) -> None:
        roles = {columns.id: "ids" * ids, columns.split: "splits"} | dict.fromkeys(
            columns.captions, "captions"
        )
        for index, name in enumerate(names):
            if name and not self.columns.get(name):
                self.columns[name] = roles.get(index, "")

    def columns_of(self, role: str) -> list[str]:
        return [name for name, own in self.columns.items() if own == role]

    def reading(self) -> str:
        """How the file was read, for the user."""
        roles = {f"{role} from": self.columns_of(role) for role in ("ids", "captions", "splits", "times")}
        parts = (
            f"; {role} {some(names)}"
            for role, names in (roles | {"passed over": self.columns_of("")}).items()
            if names
        )
        return f"{self.path}: read as {self.layout}{''.join(parts)}."

    def place(self, id_: str, name: str) -> str | None:
        """Put a video in the split so named, if any is. Returns the cause if that cannot be done."""
        if not (name := name.strip()) or self.split_fault:
            return None
        if (split := split_named(name)) is None:
            return f"{quoted(name)} is not train, val or test. To ignore splits, pass --split-column none."
        if (earlier := self.splits.setdefault(id_, split)) != split:
            return f"{quoted(id_)} is in two splits, {earlier} and {split}."
        return None

    def renamed(self, changes: Mapping[str, str]) -> Self:
        (other := copy.copy(self)).rename(changes)
        return other

    def rename(self, changes: Mapping[str, str]) -> None:
        captions, splits, timed = self.captions, self.splits, self.timed
        self.captions, self.splits, self.timed = {}, {}, {}
        for id_, sentences in timed.items():
            self.timed.setdefault(changes.get(id_, id_), []).extend(sentences)
        for id_, texts in captions.items():
            self.captions.setdefault(changes.get(id_, id_), []).extend(texts)
        for id_, split in splits.items():
            if cause := self.place(changes.get(id_, id_), split):
                self.split_fault = error_at(self.path, None, cause)
        self.empty = [changes.get(id_, id_) for id_ in self.empty]
