"""Writing features out, as a folder of `.npy` files or as one HDF5 file."""

import json
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath

import numpy as np

from ...artifacts.errors import require
from ...artifacts.features import Features
from ...artifacts.files import atomic_file, clear_abandoned, digest, write_atomically
from ...artifacts.hdf5 import new_hdf5
from ...parsing.wording import counted, listed
from ..console import progress, warn

_MARK = "vidcap_features"  # says which variant an export holds
_MOST_NAME_BYTES = 240
_OTHER_FORMAT = re.compile(
    r"\.(np[yz]|parquet|pq|arrow|feather|[ct]sv|xlsx|jsonl?|pth?|safetensors|mat|pkl|zip|tar)"
)


def export_features(features: Features, to: Path) -> None:
    """Never replaces what is not an export, and never leaves two exports mixed in one folder."""
    is_hdf5 = to.suffix.lower() in (".h5", ".hdf5")
    require(
        to.is_dir() or not _OTHER_FORMAT.fullmatch(to.suffix.lower()),
        f"--to takes a folder or FILE.h5, not {to}",
    )
    names = safe_names(features, "" if is_hdf5 else ".npy")
    if changed := [f"{id_} as {name}" for id_, name in names.items() if name != id_]:
        warn(f"{counted(len(changed), 'id')} cannot be a name there, and got another: {listed(changed)}")
    with progress("Exporting", len(names), "videos") as advance:
        (_to_hdf5 if is_hdf5 else _to_folder)(features, names, to, advance)


def safe_names(ids: Collection[str], suffix: str) -> dict[str, str]:
    """Relative paths that stay below their root, and of which none is another's folder."""
    folders = {str(parent) for id_ in ids for parent in PurePosixPath(id_).parents}
    names = {}
    for id_ in ids:
        parts = id_.split("/")
        fits = all(part not in ("", ".", "..") and len(part.encode()) <= _MOST_NAME_BYTES for part in parts)
        if fits and id_ + suffix not in folders and not re.search(r"[\0\\]|^times\.json/", id_):
            names[id_] = id_
        else:
            names[id_] = f"{re.sub(r'[^0-9A-Za-z-]+', '_', id_)[:100]}~{digest(id_.encode())[:8]}"
    return names


def _to_folder(
    features: Features, names: dict[str, str], folder: Path, advance: Callable[[int], None]
) -> None:
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file. --to takes a folder or FILE.h5.")
    mark, times = folder / f".{_MARK}", folder / "times.json"
    if not mark.is_file() or mark.read_bytes() != features.name.encode():
        require(
            not times.exists() and not any(folder.rglob("*.npy")),
            f"{folder} holds other features than {features.name}. Choose another folder, or empty it.",
        )
    # As UTF-8 whatever the locale, as ids are read.
    paths = {id_: folder / os.fsdecode(f"{name}.npy".encode()) for id_, name in names.items()}
    earlier = set(filter(Path.is_file, folder.rglob("*.npy")))
    stale = sorted(str(path.relative_to(folder)) for path in earlier - set(paths.values()))
    require(
        not stale,
        f"{folder} holds {counted(len(stale), 'file')} that this export would not replace: {listed(stale)}. "
        "Choose another folder, or empty it.",
    )
    for path in (*earlier, times):  # so that an export that is cut short is not half of an older one
        path.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    for each in {path.parent for path in paths.values()}:
        clear_abandoned(each)
    write_atomically(mark, features.name.encode())
    seconds = {}
    for video_id, name in names.items():
        path = paths[video_id]
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(path) as file:
            np.save(file, features[video_id])
        if not np.isnan(row_times := features.times(video_id)).any():
            seconds[name] = row_times.tolist()
        advance(1)
    if seconds:
        write_atomically(times, json.dumps(seconds).encode())


def _to_hdf5(features: Features, names: dict[str, str], path: Path, advance: Callable[[int], None]) -> None:
    require(
        not path.exists() or _is_export(path), f"{path} exists, and is not an export. Choose another name."
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    clear_abandoned(path.parent)
    with atomic_file(path) as file, new_hdf5(file) as hdf5:
        hdf5.attrs[_MARK] = features.name
        for video_id, name in names.items():
            dataset = hdf5.create_dataset(name, data=features[video_id])
            dataset.attrs["times_seconds"] = features.times(video_id)
            advance(1)


def _is_export(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as hdf5:
            return _MARK in hdf5.attrs
    except OSError:
        return False
