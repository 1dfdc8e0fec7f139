"""Counts and lists, as notes and errors show them."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: str, most: int = 60) -> str:
    return f'"{text}"' if len(text) <= most else f'"{text[:most]}…"'


def listed(names: Iterable[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def some(names: Iterable[str], most: int = 5) -> str:
    """As `listed`, with each in quotes."""
    return listed(map(quoted, names), most)
