"""The cache: typed records, their provenance, and atomic writes."""

from .errors import CacheError, InputError, VidcapError, VideoError
from .features import Features, open_features

__all__ = ["CacheError", "Features", "InputError", "VidcapError", "VideoError", "open_features"]
