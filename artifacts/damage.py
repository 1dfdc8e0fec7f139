"""Files found damaged are set aside under another name, so that the next extraction makes them again."""

from pathlib import Path

from .cache import DAMAGED_SUFFIX, Cache, names_in


def set_aside(cache: Cache, path: Path) -> None:
    with cache.writing(path.parent):
        path.replace(path.with_name(path.name + DAMAGED_SUFFIX))


def set_aside_in(folder: Path) -> list[Path]:
    return [folder / name for name in names_in(folder) if name.endswith(DAMAGED_SUFFIX)]


def mark_repaired(cache: Cache, folder: Path) -> None:
    for path in set_aside_in(folder):
        with cache.writing(folder):
            path.unlink(missing_ok=True)
