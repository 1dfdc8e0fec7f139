"""The splits that users' files give: by `--split`, else by a column, else by a file's or folder's name."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from .formats.contents import Contents
from .ids import match_ids
from .splits import split_named, split_of_file
from .text import error_at
from .wording import counted, quoted, some

NO_SPLITS = "none"  # as --split-column: take none from columns or from files' names
_Claims = list[tuple[Contents, dict[str, str]]]


def given_splits(
    files: list[Contents], lists: list[tuple[str, Contents]], captioned: Collection[str], infer: bool
) -> tuple[dict[str, str], list[str]]:
    """Each video's split, under the id that its captions have, and notes for the user."""
    notes = []
    listed = _joined([(found, _listed(found, split)) for split, found in lists], captioned)
    for _, found in lists if captioned else []:
        if not match_ids(found.captions, captioned, strict=False):
            ids = f"It has ids such as {some(found.captions, 1)}, the captions {some(captioned, 1)}."
            notes.append(f"{found.path}: none of its videos is in the caption files. {ids}")
    if not infer:
        return listed, notes
    if fault := next((found.split_fault for found in files if found.split_fault), None):
        raise fault
    # A list of ids is there for nothing but its split, so it ranks with a column.
    stated: _Claims = [(found, found.splits) for found in files]
    for found in files:
        if found.is_list and not found.splits:
            if (split := split_of_file(found.path)) is None:
                cure = f"If it lists a split's videos, pass it as --split NAME={found.path}."
                raise error_at(found.path, None, f"has ids but no captions. {cure}")
            stated.append((found, dict.fromkeys(found.captions, split)))
            notes.append(_by_name(found, len(found.captions), split))
    splits = _joined(stated, captioned)

    # --split says all of a split: MSR-VTT's 1k test list must not be topped up from its split column.
    whole, named = {split for split, _ in lists}, []
    for found in files:
        if not found.is_list and not found.splits and (split := split_of_file(found.path)):
            ids = [id_ for id_ in found.captions if id_ not in splits and id_ not in listed]
            named.append((found, dict.fromkeys(ids, split)))
            notes += [_by_name(found, len(ids), split)] if ids and split not in whole else []
    splits = _joined(named, captioned) | splits
    if not splits and (splits := _by_folder(files)):
        notes.append(f"The names of their folders give the splits of {counted(len(splits), 'video')}.")
    if dropped := [id_ for id_, split in splits.items() if split in whole and id_ not in listed]:
        notes.append(f"--split leaves {counted(len(dropped), 'video')} in no split: {some(dropped)}.")
    return {id_: split for id_, split in splits.items() if split not in whole} | listed, notes


def _by_folder(files: list[Contents]) -> dict[str, str]:
    """`train/` and `test/`, in the ids or around the files. One alone may be chance, as `dev/` often is."""
    splits, is_sure = {}, False
    for found in files:
        around = split_named(Path(os.path.abspath(found.path)).parent.name)  # noqa: PTH100 (it resolves "..")
        is_sure |= found.is_beside_videos and around in ("train", "test")
        for id_ in found.captions:
            if split := next(filter(None, map(split_named, reversed(id_.split("/")[:-1]))), around):
                splits[id_] = split
    return splits if is_sure or len(set(splits.values())) > 1 else {}


def _listed(found: Contents, split: str) -> dict[str, str]:
    """A file that itself tells several splits apart lists only the one asked for."""
    if len(own := set(found.splits.values())) > 1:
        if split not in own:
            raise error_at(found.path, None, f"has {' and '.join(sorted(own))} videos, but none for {split}.")
        return {id_: name for id_, name in found.splits.items() if name == split}
    return dict.fromkeys(found.captions, split)


def _by_name(found: Contents, count: int, split: str) -> str:
    return f"{found.path}: the file's name puts {counted(count, 'video')} in the {split} split."


def _joined(claims: _Claims, captioned: Collection[str]) -> dict[str, str]:
    strangers = {id_: None for _, splits in claims for id_ in splits if id_ not in captioned}
    same = _same_videos(strangers, captioned) if strangers else {}
    joined: dict[str, str] = {}
    for found, splits in claims:
        for name, split in splits.items():
            if joined.setdefault(id_ := same.get(name, name), split) != split:
                first = next(other for other, own in claims if any(same.get(key, key) == id_ for key in own))
                cause = f"{quoted(name)} is in two splits: {split} here, and {joined[id_]} in {first.path}."
                raise error_at(found.path, None, cause)
    return joined


def _same_videos(strangers: Iterable[str], captioned: Collection[str]) -> dict[str, str]:
    """Lists often spell an id with an extension or a folder where the captions do not, or the reverse."""
    same = match_ids(strangers, captioned, strict=False)
    rest = [id_ for id_ in strangers if id_ not in same]
    bare = [id_ for id_ in rest if "." not in id_]
    return same | match_ids([id_ for id_ in rest if "." in id_], bare, strict=False)
