"""The names that people give to splits, and splits drawn for videos that have none."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from .ids import plain_id
from .wording import counted, some

SPLITS = ("train", "val", "test")
_NAMES = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "publictest"), "test"),
}
_SEGMENT = re.compile(r"@\d+\.\d{3}-\d+\.\d{3}$")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)


@lru_cache(maxsize=256)
def split_named(name: str) -> str | None:
    """`train`, `val` or `test`, for any usual spelling of one."""
    return _NAMES.get(re.sub(r"[\s_-]", "", name.lower()).removesuffix("set"))


def split_of_file(path: Path) -> str | None:
    """The split that a word of the file's name gives, as in `captions_val2017.json`, if just one does."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path.stem)
    named = {split_named(word.lower().removesuffix("list")) for word in words} - {None}
    return named.pop() if len(named) == 1 else None


def segment_id(video_id: str, start_seconds: float, end_seconds: float) -> str:
    return f"{video_id}@{start_seconds:.3f}-{end_seconds:.3f}"


def _drawn(id_: str) -> str:
    """A split that depends on the id alone, so that no other video can move it.

    Ten ids that differ only in their last digit, `clip20` to `clip29`, are shuffled together and
    get exactly 8, 1 and 1. Drawn one by one, a third of such sets would have no validation video.
    """
    id_ = _SEGMENT.sub("", plain_id(id_))  # the clips of one video stay together
    group, place = id_, 0
    if numbered := _NUMBERED.fullmatch(id_):
        tens, place = divmod(int(numbered[2]), 10)
        group = f"{numbered[1]}\0{tens}\0{numbered[3]}"
    digest = hashlib.sha256(group.encode(errors="surrogatepass")).digest()
    val, step = divmod(int.from_bytes(digest[:8]) % 90, 9)
    return {val: "val", (val + 1 + step) % 10: "test"}.get(place, "train")


def assign_splits(video_ids: Iterable[str], given: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Each video's split, and notes for the user on what was drawn or left out.

    With no split given, all three are drawn. Otherwise only a missing validation split is, from the
    training videos. Videos with no split are for training, unless training videos were named: then
    they are left out, since they may be someone's test set. A small set can have an empty split.
    """
    ids = list(video_ids)
    splits = {id_: given[id_] for id_ in ids if id_ in given}
    named, unnamed = set(splits.values()), [id_ for id_ in ids if id_ not in given]
    notes = []
    if not named:
        splits = {id_: _drawn(id_) for id_ in ids}
        sizes = Counter(splits.values())
        listed = ", ".join(f"{sizes[name]:,} {name}" for name in SPLITS)
        notes.append(f"No split was given, so all three were drawn from the videos' ids: {listed}.")
    elif unnamed and "train" in named:
        notes.append(f"Left out {counted(len(unnamed), 'video')} in no split: {some(unnamed)}.")
    elif unnamed:
        splits |= dict.fromkeys(unnamed, "train")
        notes.append(
            f"No training split was given, so it is the {counted(len(unnamed), 'video')} in no other."
        )
    if named and "val" not in named and "train" in splits.values():
        drawn = [id_ for id_, split in splits.items() if split == "train" and _drawn(id_) == "val"]
        splits |= dict.fromkeys(drawn, "val")
        size = counted(len(drawn), "video")
        notes.append(f"No validation split was given, so it was drawn from the training videos' ids: {size}.")
    if empty := [name for name in SPLITS if name not in splits.values()]:
        advice = "Name its videos with vidcap-extract --split NAME=FILE, or in a split column."
        notes.append(f"No video is in the {' or '.join(empty)} split. {advice}")
    return {id_: splits[id_] for id_ in ids if id_ in splits}, notes
