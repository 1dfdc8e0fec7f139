"""What a reader finds in one file."""

import unicodedata
from collections import defaultdict
from pathlib import Path

from ...artifacts.errors import InputError
from ..splits import split_named
from ..text import error_at
from ..wording import quoted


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

    def add(self, id_: str, caption: str) -> None:
        captions = self.captions.get(id_)
        if captions is None:
            captions = self.captions[id_] = []
        if not caption.isascii():  # one spelling for an accent, and for a space
            caption = unicodedata.normalize("NFC", caption).replace("\xa0", " ")
        if not (caption := caption.strip()):
            self.empty.append(id_)
        elif "\n" in caption or "\r" in caption:
            captions.append(" ".join(caption.split()))
        else:
            captions.append(caption)

    def name(self, id_: str) -> None:
        self.captions.setdefault(id_, [])

    def place(self, id_: str, name: str) -> str | None:
        """Put a video in the split so named, if any is. Returns the cause if that cannot be done."""
        if not (name := name.strip()) or self.split_fault:
            return None
        if (split := split_named(name)) is None:
            return f"{quoted(name)} is not train, val or test. To ignore splits, pass --split-column none."
        if (earlier := self.splits.setdefault(id_, split)) != split:
            return f"{quoted(id_)} is in two splits, {earlier} and {split}."
        return None

    def rename(self, changes: dict[str, str]) -> None:
        captions, splits = self.captions, self.splits
        self.captions, self.splits = {}, {}
        for id_, texts in captions.items():
            self.captions.setdefault(changes.get(id_, id_), []).extend(texts)
        for id_, split in splits.items():
            if cause := self.place(changes.get(id_, id_), split):
                self.split_fault = error_at(self.path, None, cause)
        self.empty = [changes.get(id_, id_) for id_ in self.empty]
