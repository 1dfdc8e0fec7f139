"""Finding a backbone's weights file and its hash. Once it is on disk, this needs no torch and no network."""

from pathlib import Path

from ...artifacts.errors import InputError, require
from ...artifacts.own_code import Choice, name_of
from ..weights.download import download, on_disk
from ..weights.files import HubFile, Published, WebFile, Weights, file_sha256, folder_sha256
from ..weights.notes import recall, remember
from .spec import BackboneSpec, advice
from .table import backbone_spec


def find_weights(choice: Choice, file: Path | None = None) -> Weights:
    """Return `file` if one is given, else the published weights, fetched if they are not on disk yet."""
    spec, name = backbone_spec(choice), name_of(choice)
    if spec.hears:
        require(file is None, f"{name} has no weights, so --weights cannot name it.")
        return Weights("", "")
    if file is not None:
        path = Path(file).expanduser().absolute()
        if spec.has_folder:
            path = path.parent if path.is_file() and path.match("model*.safetensors") else path
            require(
                path.is_dir(), f"{path} is not a folder, as the weights of {name} must be. {advice(spec)}"
            )
            return Weights(str(path), folder_sha256(path))
        require(not path.is_dir(), f"{path} is a folder, but the weights of {name} must be one file.")
        require(path.is_file(), f"{path}: no such weights file. {advice(spec)}")
        return Weights(str(path), file_sha256(path))
    if spec.code:
        from .families.own import constructed_weights

        return constructed_weights(spec)
    source = spec.source or _timm_source(spec)
    try:
        path = on_disk(source) or download(source)
    except InputError as error:
        raise InputError(f"cannot fetch the weights of {name}: {error}. {advice(spec, source)}") from error
    sha256 = folder_sha256(path) if spec.has_folder else file_sha256(path)
    is_another_format = type(source) is HubFile and path.name != source.filenames[0]
    require(
        sha256.startswith(source.sha256) or is_another_format,
        f"{path.resolve()} is damaged or is not the published file of {name}: its SHA-256 starts "
        f"{sha256[:8]}, not {source.sha256[:8]}. Delete it to fetch it again. {advice(spec, source)}",
    )
    return Weights(str(path), sha256)


def is_pinned(spec: BackboneSpec, weights: Weights) -> bool:
    """Whether these are the very weights that vidcap is tested with."""
    return spec.hears or (spec.source is not None and spec.source.sha256 == weights.sha256)


def _timm_source(spec: BackboneSpec) -> Published:
    """Only timm knows where its weights are, and importing it takes seconds, so its answer is kept."""
    from importlib.metadata import version

    key = f"timm {version('timm')} {spec.architecture}"
    match recall(key):
        case {"repository": str(repository), "filenames": list(filenames)}:
            return HubFile(repository, tuple(filenames))
        case {"url": str(url), "sha256": str(sha256)}:
            return WebFile(url, sha256)
    from .families.timm_models import published_source

    source = published_source(spec)
    remember(key, vars(source))
    return source
