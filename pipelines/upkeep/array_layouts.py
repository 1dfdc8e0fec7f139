"""Which array of a file, or of a folder of files, is which video's."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...artifacts.errors import require
from ...parsing.formats.columns import is_id_name, plain_name
from ...parsing.text import read_text
from ...parsing.wording import counted, listed
from .array_files import KINDS, SUFFIXES, Readers, open_arrays

_TIMES = "timestamps_ms"  # as video_features names them


@dataclass(frozen=True)
class VideoArray:
    id: str
    place: str  # for messages
    array: Any
    times_ms: Any = None


@dataclass
class Layout:
    """`key` names the array to take where a video has several. `ids` are a stack's: a file, or an array."""

    key: str | None
    ids: str | None
    notes: dict[str, None] = field(default_factory=dict)  # what was taken, and what passed over

    def read(self, sources: Sequence[Path]) -> Iterator[VideoArray]:
        """One at a time. A file that is named holds many videos, and a file in a folder holds one."""
        for source in sources:
            require(source.exists(), f"{source}: no such file or folder")
            require(
                self.ids is None or not source.is_dir(), f"--ids is for a stack in one file, not {source}."
            )
            yield from self._folder(source) if source.is_dir() else self._file(source, len(sources) == 1)

    def _note(self, source: Path, text: str, passed_over: Sequence[str] = ()) -> None:
        self.notes[f"{source}: {text}." + f" Passed over: {listed(passed_over)}." * bool(passed_over)] = None

    def _folder(self, folder: Path) -> Iterator[VideoArray]:
        found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and not path.is_dir())
        relative = sorted((path.relative_to(folder), path) for path in found)
        files = [
            (name.with_suffix("").as_posix(), path)
            for name, path in relative
            if not any(part.startswith((".", "__MACOSX")) for part in name.parts)
        ]
        require(bool(files), f"{folder} holds no {KINDS} file.")
        times = {id_.removesuffix(f"_{_TIMES}"): path for id_, path in files if id_.endswith(f"_{_TIMES}")}
        suffix = f"_{self.key}"
        if self.key and (
            named := [(id_.removesuffix(suffix), path) for id_, path in files if id_.endswith(suffix)]
        ):
            others = sorted(
                {f"*_{id_.rpartition('_')[2]}" for id_, _ in files if not id_.endswith((suffix, _TIMES))}
            )
            self._note(
                folder, f"a file *{suffix} for each video" + f", with its {_TIMES}" * bool(times), others
            )
            files = named
        elif times:
            first = f"{min(times)}_"
            kinds = [id_.removeprefix(first) for id_, _ in files if id_.startswith(first)]
            require(False, f"{folder} has several files for each video: {listed(kinds)}. Choose with --key.")
        else:
            self._note(folder, "a file for each video" + f', and its array "{self.key}"' * bool(self.key))
        for own_id, file in files:
            with open_arrays(file) as readers:
                for id_, name in _ids(file, list(readers), own_id, self.key, one_video=True).items():
                    yield _video(id_, file, name, readers[name](), _times(readers, name, times.get(id_)))

    def _file(self, file: Path, is_alone: bool) -> Iterator[VideoArray]:
        with open_arrays(file) as readers:
            lists = [name for name in readers if is_id_name(plain_name(name).removesuffix("s"))]
            if self.ids is not None or (
                len(readers) > 1 and any(_is_text(readers[each]()) for each in lists)
            ):
                yield from self._stack(file, readers, lists)
                return
            names = _ids(file, list(readers), file.stem, self.key, one_video=False)
            if is_alone and len(names) == 1:
                self._note(
                    file, "taken as one video. If its first axis runs over videos, name them with --ids"
                )
            elif len(names) > 1:
                others = sorted({name.rpartition("/")[2] for name in readers.keys() - names.values()})
                self._note(file, "an array for each video", others)
            for id_, name in names.items():
                yield _video(id_, file, name, readers[name](), _times(readers, name, None))

    def _stack(self, file: Path, readers: Readers, lists: list[str]) -> Iterator[VideoArray]:
        require(self.ids is not None or len(lists) == 1, f"{file} has {listed(lists)}. Choose with --ids.")
        source = lists[0] if self.ids is None else self.ids
        if source in readers:
            values = np.asarray(readers[source]()).ravel().tolist()
            ids = [
                each.decode(errors="backslashreplace") if type(each) is bytes else str(each)
                for each in values
            ]
        else:
            require(Path(source).is_file(), f"--ids {source} is no file, nor an array in {file}.")
            ids = read_text(Path(source)).strip().split("\n")
        others = [name for name in readers if name != source]
        chosen = [name for name in others if (name == self.key if self.key else np.ndim(readers[name]()) > 1)]
        require(len(chosen) == 1, f"{file} holds the arrays {listed(others)}. Choose one with --key.")
        stack = np.asarray(readers[chosen[0]]())
        require(
            stack.ndim > 1 and len(stack) == len(ids),
            f"{file} has a stack of shape {stack.shape}, and {source} has {counted(len(ids), 'id')}. "
            "There must be one for each item of the first axis.",
        )
        passed_over = [name for name in others if name not in chosen]
        self._note(file, f"a stack of {counted(len(ids), 'video')}, with the ids in {source}", passed_over)
        for id_, array in zip(ids, stack, strict=True):
            yield _video(id_.strip(), file, chosen[0], array, None)


def _is_text(array: Any) -> bool:
    """Or whole numbers, one for each video."""
    values = np.asarray(array)
    return values.dtype.kind in "SUO" or (values.dtype.kind in "iu" and values.ndim == 1)


def _video(id_: str, file: Path, name: str, array: Any, times_ms: Any) -> VideoArray:
    text = unicodedata.normalize(
        "NFC", id_.encode(errors="surrogateescape").decode(errors="backslashreplace")
    )
    return VideoArray(text, f"{file}{name and f', {name}'}", array, times_ms)


def _times(readers: Readers, name: str, file: Path | None) -> Any:
    if file is not None:
        with open_arrays(file) as own:
            return next((read() for read in own.values()), None)
    beside = "".join(name.rpartition("/")[:2]) + _TIMES
    return readers[beside]() if beside in readers else None


def _ids(file: Path, names: list[str], own_id: str, key: str | None, *, one_video: bool) -> dict[str, str]:
    """From video id to the name of its array in the file."""
    require(bool(names), f"{file} holds no array.")
    if names == [""]:
        return {own_id: ""}
    if key is not None:
        chosen = {name.rpartition("/")[0] or own_id: name for name in names if name.rpartition("/")[2] == key}
        require(bool(chosen), f'{file} has no array named "{key}". It has: {listed(names)}.')
        return chosen
    if one_video or names == ["arr_0"]:
        require(
            len(names) == 1,
            f"{file} holds several arrays: {listed(names)}. If it is one video's, choose with --key. "
            "If it holds many videos, give the file itself in place of its folder.",
        )
        return {own_id: names[0]}
    require("arr_0" not in names, f"{file} holds arrays without names, so their videos cannot be told.")
    groups, leaves = zip(*(name.rpartition("/")[::2] for name in names), strict=True)
    if len(names) > 1 and all(groups) and len(set(leaves)) == 1:  # a group for each video
        return dict(zip(groups, names, strict=True))
    return {name: name for name in names}
