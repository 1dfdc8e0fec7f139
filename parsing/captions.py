"""Captions and splits from users' files, in any layout, joined into one set."""

import gc
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..artifacts.errors import InputError
from .formats.columns import COLUMN_OPTIONS, CaptionOptions
from .formats.contents import Contents
from .formats.readers import read_file
from .given_splits import NO_SPLITS, given_splits
from .ids import plain_id, without_extension
from .splits import split_named
from .text import error_at
from .wording import counted, quoted, some

__all__ = ["CaptionOptions", "CaptionSet", "read_captions"]


@dataclass(frozen=True)
class CaptionSet:
    captions: dict[str, list[str]]  # no list is empty
    splits: dict[str, str]  # train, val or test; a video may have one and no captions
    notes: list[str]  # for the user: what was skipped, assumed or inferred
    aliases: dict[str, str]  # other names that the files give to videos, such as vid1 -> their ids
    empty: dict[str, int]  # how many empty captions were skipped, by id


def read_captions(
    paths: Iterable[str | os.PathLike[str]],
    options: CaptionOptions | None = None,
    *,
    strict_splits: bool = True,
) -> CaptionSet:
    """Read caption files, split lists and id mappings, in any order. Raises `InputError`.

    Without `strict_splits`, as for scoring, a fault in the splits only leaves the set without any.
    """
    options, notes, used = options or CaptionOptions(), [], set()
    reading = replace(options, split_column=None) if options.split_column == NO_SPLITS else options
    with _no_collection():
        files = [found for path in _distinct(paths) for found in read_file(path, reading, notes, used)]
        lists = [
            (_split_name(name), found)
            for name, path in options.splits
            for found in read_file(Path(path), reading, notes, used, ids_only=True)
        ]
        for name in COLUMN_OPTIONS:
            if (column := getattr(reading, name)) and name not in used and (files or lists):
                where = ", ".join(dict.fromkeys(str(found.path) for found in files or [lists[0][1]]))
                raise InputError(f"{where}: no column {quoted(column)} (--{name.replace('_', '-')}).")
        everything = files + [found for _, found in lists]
        aliases = _rename(everything)
        captions, empty = defaultdict(list), defaultdict(int)
        for found in files:
            _recognise_splits(found)
            for id_, texts in found.captions.items():
                if texts:
                    captions[id_] += texts
            for id_ in found.empty:
                empty[id_] += 1
        notes += [f"{found.path}: {note}" for found in everything for note in _notes(found)]
        notes += _repeats(files) + _unused_mapping(files, aliases)
        try:
            splits, split_notes = given_splits(files, lists, captions, options.split_column != NO_SPLITS)
        except InputError:
            if strict_splits:
                raise
            splits, split_notes = {}, []
    return CaptionSet(
        dict(captions), splits, notes + (split_notes if strict_splits else []), aliases, dict(empty)
    )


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


def _distinct(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """A file that is named twice, as by two patterns, must not count twice."""
    distinct = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        distinct.setdefault(os.path.realpath(path), Path(path))
    return list(distinct.values())


def _split_name(name: str) -> str:
    if (split := split_named(name)) is None:
        raise InputError(f"--split {name}=…: the name must be train, val or test.")
    return split


def _rename(files: list[Contents]) -> dict[str, str]:
    """Give each video one id in all the files, and return the other names that they had for it."""
    shared: dict[str, str] = {}  # a mapping file speaks for all; COCO's numbers may recur in another file
    for found in sorted(files, key=lambda found: bool(found.captions)):
        for alias, id_ in found.aliases.items():
            if shared.setdefault(alias, id_) != id_ and not found.captions:
                raise error_at(
                    found.path, None, f"{quoted(alias)} stands for another video in an earlier file."
                )
    mapped = {alias: id_ for found in files if not found.captions for alias, id_ in found.aliases.items()}

    def named(id_: str, found: Contents) -> str:
        id_ = found.aliases.get(id_, id_)
        aliases = shared if found.is_list else mapped
        id_ = (aliases.get(id_) or aliases.get(without_extension(id_)) or id_) if aliases else id_
        return id_ if id_.isascii() and "\\" not in id_ else plain_id(id_)

    names = [{id_: named(id_, found) for id_ in found.captions} for found in files]
    # `a.avi` is `a`, unless there is an `a.mp4` too.
    captioned = {
        new
        for found, ids in zip(files, names, strict=True)
        for old, new in ids.items()
        if found.captions[old]
    }
    longer = defaultdict(list)
    for id_ in captioned:
        if (bare := without_extension(id_)) != id_ and bare in captioned:
            longer[bare].append(id_)
    same = {ids[0]: bare for bare, ids in longer.items() if len(ids) == 1}
    aliases = dict(shared)
    for found, ids in zip(files, names, strict=True):
        changes = {old: same.get(new, new) for old, new in ids.items() if new != old or new in same}
        if changes:
            found.rename(changes)
            aliases |= changes
    return aliases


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
