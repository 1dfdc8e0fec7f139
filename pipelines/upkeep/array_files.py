"""The named arrays in a NumPy, HDF5, MATLAB 7.3, PyTorch or safetensors file. No code in a file is run."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...artifacts.errors import InputError, require
from ...artifacts.files import expands

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".hdf", ".he5", ".mat", ".pt", ".pth", ".safetensors")
KINDS = ".npy, .npz, HDF5, MATLAB 7.3, .pt or .safetensors"
Readers = dict[str, Callable[[], Any]]  # a file's only, nameless array is under ""


@contextmanager
def open_arrays(file: Path) -> Iterator[Readers]:
    """Each array is read when it is asked for. Any fault of the file's is an `InputError`."""
    import h5py

    require(file.is_file(), f"{file} is not a regular file.")
    try:
        with file.open("rb") as stream:
            start = stream.read(10)
        if start.startswith(b"\x93NUMPY"):
            yield {"": partial(_mapped, file)}
        elif start[8:9] == b"{":
            from safetensors.torch import load_file

            yield dict(_tensors(file, load_file(file)))
        elif start.startswith(b"PK"):
            with np.load(file, allow_pickle=False) as archive:
                _check_size(file, sum(each.file_size for each in archive.zip.infolist()))
                is_torch = any(name.endswith("data.pkl") for name in archive.files)
                yield (
                    _torch(file) if is_torch else {name: partial(archive.get, name) for name in archive.files}
                )
        elif start.startswith(b"\x80") and file.suffix.lower() in (".pt", ".pth"):
            yield _torch(file)
        else:
            require(not start.startswith(b"MATLAB 5"), f"{file} is an older MATLAB file. Save it with -v7.3.")
            require(h5py.is_hdf5(file), f"{file} is not a {KINDS} file.")
            with h5py.File(file, "r", locking=False) as hdf5:
                names: list[str] = []
                hdf5.visit_links(names.append)
                yield {
                    name: partial(_dataset, file, hdf5[name])
                    for name in names
                    if not name.startswith("#refs#") and isinstance(hdf5[name], h5py.Dataset)
                }
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, NumPy's header parser, torch and HDF5 each raise their own
        pickled = "pickle" in f"{error!r}".lower() or "Python objects" in str(error)
        cause = "it holds pickled objects, which are never loaded" if pickled else error
        raise InputError(f"cannot read {file}: {cause}") from error


def _check_size(file: Path, unpacked_bytes: int) -> None:
    require(
        not expands(unpacked_bytes, file.stat().st_size),
        f"{file} would expand to {unpacked_bytes / 1e6:,.0f} MB, and the limit is 200 times its size. "
        "If that is right, save it uncompressed.",
    )


def _mapped(file: Path) -> Any:
    """A stack of all the videos may be larger than memory."""
    return np.load(file, mmap_mode="r", allow_pickle=False)


def _dataset(file: Path, dataset: Any) -> Any:
    _check_size(file, math.prod(dataset.shape or ()) * dataset.dtype.itemsize)
    if dataset.dtype.kind == "O" and "MATLAB_class" in dataset.attrs:  # a cell array, as of ids
        return ["".join(map(chr, dataset.file[each][()].ravel())) for each in dataset[()].ravel()]
    # MATLAB writes columns first.
    return dataset[()].T if "MATLAB_class" in dataset.attrs else dataset[()]


def _torch(file: Path) -> Readers:
    import torch

    with warnings.catch_warnings(action="ignore"):
        return dict(_tensors(file, torch.load(file, map_location="cpu", weights_only=True)))


def _tensors(file: Path, value: Any, name: str = "") -> Iterator[tuple[str, Callable[[], Any]]]:
    import torch

    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _tensors(file, each, f"{name}/{key}" if name else str(key))
    elif isinstance(value, torch.Tensor):
        _check_size(file, value.numel() * value.element_size())
        yield name, lambda: (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    else:
        yield name, lambda: value
