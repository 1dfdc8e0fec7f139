"""Finding a backbone's weights file and its hash. Once it is on disk, this needs no torch and no network."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ...artifacts.errors import InputError, require
from .download import download, on_disk
from .notes import recall, remember
from .spec import BackboneSpec, HubFile, WebFile
from .table import backbone_spec


@dataclass(frozen=True)
class Weights:
    """A checkpoint on disk."""

    path: str
    sha256: str


def find_weights(name: str, file: Path | None = None) -> Weights:
    """Return `file` if one is given, else the published weights, fetched if they are not on disk yet."""
    spec = backbone_spec(name)
    if file is not None:
        path = Path(file).expanduser().absolute()
        require(not path.is_dir(), f"{path} is a folder, but the weights of {name} must be one file.")
        require(path.is_file(), f"{path}: no such weights file. {advice(spec)}")
        return Weights(str(path), _sha256(path))
    source = spec.source or _timm_source(spec)
    try:
        path = on_disk(source) or download(source)
    except InputError as error:
        raise InputError(f"cannot fetch the weights of {name}: {error}. {advice(spec, source)}") from error
    sha256 = _sha256(path)
    require(
        sha256.startswith(source.sha256),
        f"{path.resolve()} is damaged or is not the published file of {name}: its SHA-256 starts "
        f"{sha256[:8]}, not {source.sha256[:8]}. Delete it to fetch it again. {advice(spec, source)}",
    )
    return Weights(str(path), sha256)


def is_pinned(spec: BackboneSpec, weights: Weights) -> bool:
    """Whether these are the very weights that vidcap is tested with."""
    return spec.source is not None and spec.source.sha256 == weights.sha256


def advice(spec: BackboneSpec, source: HubFile | WebFile | None = None) -> str:
    """The sentence that ends every error about weights."""
    source = source or spec.source
    url = source.url if source else f"https://huggingface.co/timm/{spec.architecture}"
    return f"Get the file from {url} and give it with --weights {spec.name}=FILE."


def _timm_source(spec: BackboneSpec) -> HubFile | WebFile:
    """Only timm knows where its weights are, and importing it takes seconds, so its answer is kept."""
    from importlib.metadata import version

    key = f"timm {version('timm')} {spec.architecture}"
    match recall(key):
        case {"repository": str(repository), "filenames": list(filenames)}:
            return HubFile(repository, tuple(filenames))
        case {"url": str(url), "sha256": str(sha256)}:
            return WebFile(url, sha256)
    from .timm_models import published_source

    source = published_source(spec)
    remember(key, vars(source))
    return source


def _sha256(path: Path) -> str:
    """Hashing VGG's half gigabyte would take up most of a rerun, so it is kept until the file changes."""
    try:
        status = path.stat()
        stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        key = f"sha256 {path.resolve()}"
        match recall(key):
            case {"stamp": known, "sha256": str(sha256)} if known == stamp:
                return sha256
        with path.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read the weights file {path}: {error.strerror}") from error
    # A small file hashes at once, and could be rewritten within one tick of the file system's clock.
    if status.st_size > 2**24:
        remember(key, {"stamp": stamp, "sha256": sha256})
    return sha256
