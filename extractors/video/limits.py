"""Refusals of videos that are too large or too long."""

from ...artifacts.errors import VideoError
from .settings import DecodeSettings


def check_pixels(width: int, height: int, settings: DecodeSettings) -> None:
    if width * height > settings.max_pixels:
        raise VideoError(
            f"its frames have {width}x{height} = {width * height} pixels, over the limit of "
            f"{settings.max_pixels}. Raise max_pixels under [decode] in the --config file."
        )


def check_seconds(seconds: float, settings: DecodeSettings) -> None:
    # The slack admits a video of just the limit's length, whatever its timestamps' rounding.
    if seconds > settings.max_seconds + 2e-3:
        raise VideoError(
            f"it lasts {seconds:g} s or more, over the limit of {settings.max_seconds:g} s. Raise "
            "max_seconds under [decode] in the --config file, or give spans of it in a table."
        )
