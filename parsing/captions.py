"""Captions and splits from users' files, in any layout, joined into one set."""

import gc
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..artifacts.errors import InputError
from .aliases import unify_ids
from .formats.columns import COLUMN_OPTIONS
from .formats.columns import CaptionOptions as CaptionOptions
from .formats.contents import Contents, Span
from .formats.readers import read_file
from .formats.sidecars import read_sidecars, sort_out
from .given_splits import NO_SPLITS, given_splits
from .splits import split_named
from .text import error_at
from .wording import counted, quoted, some

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class CaptionSet:
    captions: dict[str, list[str]]  # no list is empty
    splits: dict[str, str]  # train, val or test; a video may have one and no captions
    notes: list[str]  # for the user: what was skipped, assumed or inferred
    aliases: dict[str, str]  # other names that the files give to videos, such as vid1 -> their ids
    empty: dict[str, int]  # how many empty captions were skipped, by id
    timed: dict[str, list[tuple[Span, str]]]  # with `CaptionOptions.timed`, the captions that have times
    whole_splits: frozenset[str]  # of which --split has listed every video


class CaptionFiles:
    """Caption files, split lists and id mappings as they were read, in any order. Raises `InputError`."""

    def __init__(self, paths: Paths, options: CaptionOptions) -> None:
        self.paths, self._infer = _distinct(paths), options.split_column != NO_SPLITS
        self._options = options = options if self._infer else replace(options, split_column=None)
        self.used: set[str] = set()  # the column options that applied, for `check_columns`
        self._notes: list[str] = []
        with _no_collection():
            named, sidecars = sort_out(self.paths)
            self.files = [found for path in named for found in self._read(path)]
            self.files += read_sidecars(sidecars, options, self.used)
            self._lists = [
                (_split_name(name), found)
                for name, path in options.splits
                for found in self._read(Path(path), ids_only=True)
            ]
            self.everything = self.files + [found for _, found in self._lists]
            for found in self.everything:
                _recognise_splits(found)
            self.aliases = unify_ids(self.everything)

    def _read(self, path: Path, *, ids_only: bool = False) -> list[Contents]:
        try:
            return list(read_file(path, self._options, self._notes, self.used, ids_only=ids_only))
        except RecursionError:
            raise error_at(path, None, "its values are nested too deeply.") from None

    def readings(self) -> list[str]:
        """How each file was read. Of many that were read alike, the first stands for all."""
        alike = defaultdict(list)
        for found in self.everything:
            alike[found.layout, *found.columns.items()].append(found)
        return [
            first.reading() + f" So {'were' if others[1:] else 'was'} {len(others):,} more." * bool(others)
            for first, *others in alike.values()
        ]

    def joined(self, names: Sequence[Mapping[str, str]] = (), *, needs_splits: bool = True) -> CaptionSet:
        """`names` renames the ids of each of `everything`. Splits not needed are dropped at a fault."""
        captions, timed, empty = defaultdict(list), defaultdict(list), Counter()
        with _no_collection():
            everything = list(map(Contents.renamed, self.everything, names)) if names else self.everything
            files, listed = everything[: len(self.files)], everything[len(self.files) :]
            lists = [(split, found) for (split, _), found in zip(self._lists, listed, strict=True)]
            for found in files:
                empty.update(found.empty)
                for id_, texts in found.captions.items():
                    if texts:
                        captions[id_] += texts
                for id_, sentences in found.timed.items():
                    timed[id_] += sentences
            notes = self._notes + [f"{found.path}: {note}" for found in files for note in _notes(found)]
            notes += _repeats(files)
            try:
                splits, split_notes = given_splits(files, lists, captions, self._infer)
            except InputError:
                if needs_splits:
                    raise
                splits, split_notes = {}, []
        if needs_splits:
            notes += split_notes + _unused_mapping(files, self.aliases)
        whole = frozenset(split for split, _ in lists)
        return CaptionSet(dict(captions), splits, notes, self.aliases, dict(empty), dict(timed), whole)


def read_caption_files(paths: Paths, options: CaptionOptions) -> CaptionFiles:
    """A column's number is for the files that lack the usual names or, if none does, for all."""
    paths = _distinct(paths)
    files = CaptionFiles(paths, replace(options, numbers_yield=True))
    if has_unused_number(options, files.used):
        files = CaptionFiles(paths, options)
    check_columns(options, files.used, paths or [Path(path) for _, path in options.splits])
    return files


def read_captions(paths: Paths, options: CaptionOptions | None = None) -> CaptionSet:
    return read_caption_files(paths, options or CaptionOptions()).joined()


def has_unused_number(options: CaptionOptions, used: Collection[str]) -> bool:
    return any((getattr(options, name) or "").isdecimal() and name not in used for name in COLUMN_OPTIONS)


def check_columns(options: CaptionOptions, used: set[str], paths: Sequence[Path]) -> None:
    """A column that was asked for must be in some file."""
    for name in COLUMN_OPTIONS if paths else ():
        column = getattr(options, name)
        if column and name not in used and (name, column) != ("split_column", NO_SPLITS):
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{', '.join(map(str, paths))}: no column {quoted(column)} ({flag}).")


@contextmanager
def _no_collection() -> Iterator[None]:
    """Nothing here makes cycles, and looking for them among millions of records doubles the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _distinct(paths: Paths) -> list[Path]:
    """A file that is named twice, as by two patterns, must not count twice."""
    distinct = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        distinct.setdefault(os.path.realpath(path), Path(path))
    return list(distinct.values())


def _split_name(name: str) -> str:
    if (split := split_named(name)) is None:
        raise InputError(f"--split {name}=…: the name must be train, val or test.")
    return split


def _recognise_splits(found: Contents) -> None:
    """Lines of `id train`, or a mapping from id to "train", give splits and no captions."""
    if any(found.captions.values()) and all(
        split_named(t) for texts in found.captions.values() for t in texts
    ):
        for id_, texts in found.captions.items():
            while texts:
                if cause := found.place(id_, texts.pop()):
                    found.split_fault = error_at(found.path, None, cause)
        found.empty = []


def _notes(found: Contents) -> Iterator[str]:
    yield from dict.fromkeys(found.notes)
    if found.splits and not found.empty and not any(found.captions.values()):
        yield f"gives the splits of {counted(len(found.splits), 'video')}, and no captions."
    for reason, lines in found.skipped.items():
        if lines:
            yield f"skipped {counted(len(lines), 'row')} {reason}, from line {lines[0]}."
    if found.empty:
        yield f"skipped {counted(len(found.empty), 'empty caption')}, of {some(dict.fromkeys(found.empty))}."
    sample = [
        text for _, texts in zip(range(200), found.captions.values(), strict=False) for text in texts[:5]
    ]
    if len(sample) >= 5 and all(text.isascii() and " " not in text for text in sample):
        yield f"its captions are single words, such as {quoted(sample[0])}. Are they the captions?"


def _repeats(files: list[Contents]) -> list[str]:
    """Two copies of a data set would double each caption's weight."""
    notes, first = [], {}
    for found in files if len(files) > 1 else []:
        again = [
            id_
            for id_, texts in found.captions.items()
            if texts and first.setdefault(id_, found) is not found
        ]
        if again:
            earlier = first[again[0]].path
            notes.append(
                f"{found.path}: {earlier} has captions for {some(again)} too. Those of both are used."
            )
    return notes


def _unused_mapping(files: list[Contents], aliases: dict[str, str]) -> list[str]:
    for found in [] if aliases else files:
        mapping = found.path.with_name("youtube_mapping.txt")
        if next(iter(found.captions), "").removeprefix("vid").isdecimal() and mapping.is_file():
            return [f"{found.path}: its ids are vid1, vid2, … To use MSVD's file names, give {mapping} too."]
    return []
