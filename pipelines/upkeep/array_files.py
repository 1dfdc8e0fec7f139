"""Arrays by video id, from `.npy`, `.npz` and HDF5 files and from folders of them."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...artifacts.errors import InputError, require
from ...parsing.wording import listed

_SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".hdf", ".he5")
Readers = dict[str, Callable[[], Any]]


def read_arrays(source: Path, key: str | None) -> Iterator[tuple[str, str, Any]]:
    """Each video's id, where its array is, and the array, read one at a time.

    A file that is named holds many videos, and a file in a folder holds one. `key` names the array to
    take where a video has several.
    """
    require(source.exists(), f"{source}: no such file or folder")
    in_folder = source.is_dir()
    files = _files_under(source) if in_folder else [source]
    require(bool(files), f"{source} holds no .npy, .npz or HDF5 file.")
    for file in files:
        own_id = file.relative_to(source if in_folder else source.parent).with_suffix("").as_posix()
        with _opened(file) as readers:
            for video_id, name in _ids(file, list(readers), own_id, key, in_folder).items():
                text = os.fsencode(video_id).decode(errors="backslashreplace")
                yield unicodedata.normalize("NFC", text), f"{file}{name and f', {name}'}", readers[name]()


def _files_under(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES and not path.is_dir())
    hidden = (".", "__MACOSX")
    return sorted(
        path for path in found if not any(p.startswith(hidden) for p in path.relative_to(folder).parts)
    )


def _ids(file: Path, names: list[str], own_id: str, key: str | None, one_video: bool) -> dict[str, str]:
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


@contextmanager
def _opened(file: Path) -> Iterator[Readers]:
    import h5py

    require(file.is_file(), f"{file} is not a regular file.")
    try:
        with file.open("rb") as stream:
            start = stream.read(6)
        if start == b"\x93NUMPY":
            yield {"": partial(np.load, file, allow_pickle=False)}
        elif start.startswith(b"PK"):
            with np.load(file, allow_pickle=False) as archive:
                yield {name: partial(archive.__getitem__, name) for name in archive.files}
        else:
            require(h5py.is_hdf5(file), f"{file} is not a .npy, .npz or HDF5 file.")
            with h5py.File(file, "r", locking=False) as hdf5:
                names: list[str] = []
                hdf5.visit_links(names.append)
                yield {
                    name: partial(_dataset, hdf5, name)
                    for name in names
                    if isinstance(hdf5[name], h5py.Dataset)
                }
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, NumPy's header parser and HDF5 each raise their own
        cause = "it holds pickled objects, which are never loaded" if "pickle" in str(error) else error
        raise InputError(f"cannot read {file}: {cause}") from error


def _dataset(hdf5: Any, name: str) -> Any:
    return hdf5[name][()]
