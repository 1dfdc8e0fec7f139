"""The cache: typed records, their provenance, and atomic writes."""

from .errors import CacheError, ClusterError, InputError, VidcapError, VideoError
from .features import Features, open_features

__all__ = [
    "CacheError",
    "ClusterError",
    "Features",
    "InputError",
    "VidcapError",
    "VideoError",
    "open_features",
]
