"""The cache folder: where each thing lies, and the one way to write there."""

import dataclasses
import fcntl
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from .errors import CacheError, InputError
from .files import write_atomically
from .hdf5 import write_record
from .variants import Variant

FORMAT = 1
MARKER = "vidcap-cache.json"
VARIANT_FILE = "variant.json"
DAMAGED_SUFFIX = ".damaged"
_CONTENT = re.compile(r"[0-9a-f]{32}")
_ARTIFACT = re.compile(r"[0-9a-f]{32}\.h5")


def names_in(folder: Path) -> list[str]:
    """A sorted listing without hidden and temporary files; empty for a folder that is not there."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []


class Cache:
    """A cache at `root`. It may not exist yet, and then reads as empty: see `open` and `create`."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).absolute()
        self.artifacts = self.root / "artifacts"
        self.manifests = self.root / "manifests"
        self.captions = self.root / "captions"
        self.receipts = self.root / "receipts"
        self.calibrations = self.root / "calibrations"

    @classmethod
    def open(cls, root: str | os.PathLike[str]) -> "Cache":
        cache = cls(root)
        if not cache.exists():
            raise InputError(f"there is no cache at {root}. Make one with vidcap-extract.")
        return cache

    def exists(self) -> bool:
        """Whether the cache has been made. Raises if something else is in its place."""
        occupied = self.root.is_file() or set(names_in(self.root)) - {"lost+found"}
        marker = self.root / MARKER
        if not marker.is_file():
            if occupied:
                raise InputError(f"{self.root} is not a vidcap cache: it is not empty and has no {MARKER}.")
            return False
        try:
            version = int(json.loads(marker.read_bytes())["format"])
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise CacheError(f'{marker} is damaged. It should read {{"format": {FORMAT}}}.') from error
        if version != FORMAT:
            raise CacheError(f"{self.root} has format {version}, and this vidcap reads {FORMAT}. Upgrade it.")
        return True

    def create(self) -> None:
        if not self.exists():
            self.write(self.root / MARKER, json.dumps({"format": FORMAT}).encode())

    @contextmanager
    def taking_turns(self) -> Iterator[None]:
        """For the moment in which a run names videos and binds captions, where the file system has locks."""
        with ExitStack() as stack:
            with suppress(OSError):
                fcntl.flock(stack.enter_context((self.root / MARKER).open("r+b")), fcntl.LOCK_EX)
            yield

    @contextmanager
    def writing(self, folder: Path) -> Iterator[None]:
        """Make a folder of the cache, and report the block's failure to write there."""
        if not folder.resolve().is_relative_to(self.root.resolve()):
            raise CacheError(f"{folder} is a link that leads out of the cache, so nothing is written there.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise CacheError(
                f"cannot write to the cache {self.root}: {error.strerror or error}. "
                "What is stored is kept, and the same command continues."
            ) from error

    def write(self, path: Path, data: bytes, *, replace: bool = True) -> None:
        with self.writing(path.parent):
            write_atomically(path, data, replace=replace)

    def folder(self, variant: Variant) -> Path:
        return self.artifacts / variant.key

    def path(self, variant: Variant, content: str) -> Path:
        if not _CONTENT.fullmatch(content):
            raise CacheError(f"a manifest in {self.manifests} holds {content!r} in place of a hash.")
        return self.folder(variant) / f"{content}.h5"

    def contents(self, variant: Variant) -> set[str]:
        """The content hashes that have an artifact."""
        return {name[:-3] for name in names_in(self.folder(variant)) if _ARTIFACT.fullmatch(name)}

    def read_variant(self, key: str) -> Variant | None:
        """None if its description is missing or damaged; the next `add_variant` mends that."""
        try:
            variant = Variant(**json.loads((self.artifacts / key / VARIANT_FILE).read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return None
        return variant if variant.key == key else None

    def lacks_description(self, key: str) -> bool:
        return bool(names_in(self.artifacts / key)) and self.read_variant(key) is None

    def variants(self, *kinds: str) -> list[Variant]:
        """The variants that hold an artifact, of any kind if none is named."""
        found = {key: self.read_variant(key) for key in names_in(self.artifacts)}
        for key in (key for key in found if found[key] is None and self.lacks_description(key)):
            logging.getLogger("vidcap").warning(
                f"warning: {self.artifacts / key} is passed over: its {VARIANT_FILE} is missing or damaged."
            )
        wanted = (each for each in found.values() if each and (not kinds or each.kind in kinds))
        return sorted(filter(self.contents, wanted), key=lambda variant: variant.label)

    def add_variant(self, variant: Variant) -> None:
        if self.read_variant(variant.key) is None:
            description = json.dumps(dataclasses.asdict(variant), indent=1)
            self.write(self.folder(variant) / VARIANT_FILE, description.encode())

    def store(self, variant: Variant, content: str, record: Any, provenance: Mapping[str, Any]) -> None:
        path = self.path(variant, content)
        with self.writing(path.parent):
            write_record(
                path, record, {"format": FORMAT, **variant.identity(), "content": content, **provenance}
            )
            path.with_name(path.name + DAMAGED_SUFFIX).unlink(missing_ok=True)
