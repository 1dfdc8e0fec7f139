"""Captions and splits from users' files, in any layout, joined into one set."""

import gc
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..artifacts.errors import InputError
from .aliases import unify_ids
from .formats.columns import COLUMN_OPTIONS
from .formats.columns import CaptionOptions as CaptionOptions
from .formats.contents import Contents
from .formats.readers import read_file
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


def read_captions(paths: Paths, options: CaptionOptions | None = None) -> CaptionSet:
    """Read caption files, split lists and id mappings, in any order. Raises `InputError`."""
    options, paths, used = options or CaptionOptions(), _distinct(paths), set()
    result = _read(paths, options, used, strict_splits=True)
    check_columns(options, used, paths or [Path(path) for _, path in options.splits])
    return result


def read_for_scoring(paths: Paths, options: CaptionOptions, used: set[str], *, splits: bool) -> CaptionSet:
    """As `read_captions`, but `used` collects the column options that applied, for `check_columns`.

    Unless `splits` are needed, a fault in them only leaves the set without any.
    """
    return _read(_distinct(paths), options, used, strict_splits=splits)


def check_columns(options: CaptionOptions, used: set[str], paths: Sequence[Path]) -> None:
    """A column that was asked for must be in some file."""
    for name in COLUMN_OPTIONS if paths else ():
        column = getattr(options, name)
        if column and name not in used and (name, column) != ("split_column", NO_SPLITS):
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{', '.join(map(str, paths))}: no column {quoted(column)} ({flag}).")


def _read(paths: list[Path], options: CaptionOptions, used: set[str], *, strict_splits: bool) -> CaptionSet:
    notes: list[str] = []
    infer = options.split_column != NO_SPLITS
    options = options if infer else replace(options, split_column=None)
    captions, empty = defaultdict(list), Counter()
    with _no_collection():
        files = [found for path in paths for found in read_file(path, options, notes, used)]
        lists = [
            (_split_name(name), found)
            for name, path in options.splits
            for found in read_file(Path(path), options, notes, used, ids_only=True)
        ]
        everything = files + [found for _, found in lists]
        for found in everything:
            _recognise_splits(found)
        aliases = unify_ids(everything)
        for found in files:
            empty.update(found.empty)
            for id_, texts in found.captions.items():
                if texts:
                    captions[id_] += texts
        notes += [f"{found.path}: {note}" for found in files for note in _notes(found)] + _repeats(files)
        try:
            splits, split_notes = given_splits(files, lists, captions, infer)
        except InputError:
            if strict_splits:
                raise
            splits, split_notes = {}, []
    if strict_splits:
        notes += split_notes + _unused_mapping(files, aliases)
    return CaptionSet(dict(captions), splits, notes, aliases, dict(empty))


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
