"""The errors that vidcap raises on purpose. Their messages are written for the user."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class VidcapError(Exception):
    """The base of them all. The commands print it without a traceback."""


class InputError(VidcapError):
    """An argument, setting or file cannot be used, so the work cannot start."""


class VideoError(VidcapError):
    """One video cannot be processed; the others can."""


class ShortageError(VidcapError):
    """A GPU's memory stayed full. The video is not to blame, and the next run tries it again."""


class CacheError(VidcapError):
    """The cache cannot be read or written."""


class ClusterError(VidcapError):
    """The Dask cluster was lost during the work."""


def require(condition: bool, message: str) -> None:
    """Raise `InputError` unless `condition` holds."""
    if not condition:
        raise InputError(message)


def did_you_mean(name: str, known: Iterable[str], quote: str = '"') -> str:
    """A sentence to append to an error, with a leading space; empty if no known name is close."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {quote}{close[0]}{quote}?" if close else ""


def require_extra(extra: str, module: str, user: str) -> None:
    """`user` is what needs `module`, which one of vidcap's extras installs."""
    require(
        find_spec(module) is not None,
        f'{user} needs {module}. Install it with: pip install "vidcap[{extra}]"',
    )
