"""The errors that vidcap raises on purpose. Their messages are written for the user."""


class VidcapError(Exception):
    """The base of them all. The commands print it without a traceback."""


class InputError(VidcapError):
    """An argument, setting or file cannot be used, so the work cannot start."""


class VideoError(VidcapError):
    """One video cannot be processed; the others can."""


class CacheError(VidcapError):
    """The cache cannot be read or written."""


class ClusterError(VidcapError):
    """The Dask cluster was lost during the work."""


def require(condition: bool, message: str) -> None:
    """Raise `InputError` unless `condition` holds: for the checks in a settings dataclass."""
    if not condition:
        raise InputError(message)
