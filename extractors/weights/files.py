"""Where weights are published, and a file of them on disk."""

from dataclasses import dataclass
from pathlib import Path

from ...artifacts.errors import InputError
from ...artifacts.files import digest, path_sha256
from ...artifacts.pretrained import model_files
from .notes import recall, remember


@dataclass(frozen=True)
class HubFile:
    """Weights in a repository of the Hugging Face Hub."""

    repository: str
    filenames: tuple[str, ...] = ("model.safetensors",)  # the first that exists is taken
    sha256: str = ""  # of the first file: as many digits as are known
    revision: str = ""  # the commit that has that hash

    @property
    def revisions(self) -> list[str]:
        """A mirror may hold only the main branch, and so may the cache of an earlier download."""
        return [self.revision, "main"] if self.revision else ["main"]

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repository}"


@dataclass(frozen=True)
class WebFile:
    """Weights at their publisher's own address."""

    url: str
    sha256: str = ""  # its first digits, as many as are known


@dataclass(frozen=True)
class HubFolder(HubFile):
    """A model whose `filenames` are all needed. Its hash is `folder_sha256`'s."""


Published = HubFile | WebFile


@dataclass(frozen=True)
class Weights:
    """A checkpoint on disk: a file, or a model's folder."""

    path: str
    sha256: str


def folder_sha256(folder: Path) -> str:
    return digest(" ".join(map(file_sha256, model_files(folder))).encode())


def file_sha256(path: Path) -> str:
    """Hashing VGG's half gigabyte would take up most of a rerun, so it is kept until the file changes."""
    try:
        status = path.stat()
        stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        key = f"sha256 {path.resolve()}"
        match recall(key):
            case {"stamp": known, "sha256": str(sha256)} if known == stamp:
                return sha256
        sha256 = path_sha256(path)
    except OSError as error:
        raise InputError(f"cannot read the weights file {path}: {error.strerror}") from error
    # A small file hashes at once, and could be rewritten within one tick of the file system's clock.
    if status.st_size > 2**24:
        remember(key, {"stamp": stamp, "sha256": sha256})
    return sha256
