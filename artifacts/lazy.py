"""Public names that are imported when first used, since only some of them need torch."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_names(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """The `__getattr__` of `package`. `modules` lists, with spaces between, the names that each holds."""

    def find(name: str) -> Any:
        for module, names in modules.items():
            if name in names.split():
                return getattr(import_module(module, package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
