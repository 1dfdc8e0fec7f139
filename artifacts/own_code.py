"""A user's own class, named as FILE.py:Class or package.module:Class.

Only `parse_choice` makes one, from what a user typed. Names that come from a cache or a run stay plain
text, and so can never lead to code.
"""

import re
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .errors import InputError, VidcapError, did_you_mean, require
from .files import digest

OWN_FORMS = "your own as FILE.py:Class or, if Python can import it, package.module:Class"
_REFERENCE = re.compile(
    r"(?:(?P<file>.+\.py)|(?!timm:)(?P<module>\w+(?:\.\w+)*)):(?P<name>[^\W\d]\w*)", re.DOTALL
)


@dataclass(frozen=True)
class OwnClass:
    """It pins the file's content, so that a worker never runs other code than the key or run names."""

    file: Path  # absolute
    name: str
    sha256: str
    package: str = ""  # that the file's relative imports start from
    typed: str = field(default="", compare=False)  # which may also be the name of imported features

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    def load(self) -> type[Any]:
        """Run the file, once in each process, and return the class."""
        module = _module(self.file, self.sha256, self.package)
        found = getattr(module, self.name, None)
        if not isinstance(found, type):
            raise InputError(f"{self.file} has no class {self.name}.{did_you_mean(self.name, vars(module))}")
        require(
            found.__module__ == module.__name__,
            f"{self.name} comes from {found.__module__}, so a hash of {self.file} would miss its changes. "
            f"Name it as {found.__module__}:{self.name}.",
        )
        return found


Choice = str | OwnClass  # a model or a backbone: one of ours by name, or a user's own


def parse_choice(given: Choice, folder: Path | None = None) -> Choice:
    """Hashes the file, and does not run it. A relative path starts from `folder` or the current one."""
    if isinstance(given, OwnClass) or not (parts := _REFERENCE.fullmatch(given)):
        return given
    bases = list(dict.fromkeys(each.resolve() for each in (folder, Path()) if each))
    if parts["file"]:
        places, package = [(base / Path(parts["file"]).expanduser()).resolve() for base in bases], ""
    else:
        places = [base.joinpath(*parts["module"].split(".")).with_suffix(".py") for base in bases]
        if not any(place.is_file() for place in places):
            places = _installed(parts["module"])
        is_package = bool(places) and places[0].name == "__init__.py"
        package = parts["module"] if is_package else parts["module"].rpartition(".")[0]
    files = list(dict.fromkeys(place for place in places if place.is_file()))
    if not files:
        require(not parts["file"], f"{given}: no such file.")
        return given  # imported features may have a name such as vgg:fc7
    require(len(files) == 1, f"{given} could be in {' or '.join(map(str, files))}. Give the file in full.")
    return OwnClass(files[0], parts["name"], digest(files[0].read_bytes()), package, given)


def name_of(choice: Choice) -> str:
    return choice if isinstance(choice, str) else choice.name


@contextmanager
def blaming(code: Choice | Path | None) -> Iterator[None]:
    """Report an error that comes of a user's code as an `InputError`, with its line if it has one."""
    file = code.file if isinstance(code, OwnClass) else code if isinstance(code, Path) else None
    try:
        yield
    except (Exception, SystemExit) as error:  # a script may parse its own arguments as it is imported
        lines = [
            each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == str(file)
        ]
        if file is None or isinstance(error, VidcapError) or (isinstance(error, OSError) and not lines):
            raise
        place = f"{file}, line {lines[-1]}" if lines else f"while using {file}"
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error


def _installed(module: str) -> list[Path]:
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        return []
    return [Path(spec.origin).absolute()] if spec and spec.origin else []


@cache
def _module(file: Path, sha256: str, package: str) -> types.ModuleType:
    """From the very bytes that were hashed: `import` would give an older module, or older bytecode."""
    source = file.read_bytes() if file.is_file() else b""
    require(digest(source) == sha256, f"{file} is gone, or has changed since the command started.")
    root = str(file.parents[len(package.split(".")) if package else 0])
    if root not in sys.path:
        sys.path.append(root)  # last, so that its neighbours can be imported and shadow nothing
    module = types.ModuleType(".".join(filter(None, (package, f"{file.stem}_{sha256[:8]}"))))
    module.__file__, module.__package__ = str(file), package
    sys.modules[module.__name__] = module  # where dataclasses look
    with blaming(file):
        exec(compile(source, str(file), "exec"), vars(module))
    return module
