"""Video decoding, and the networks that turn frames into features."""

from .video.decode import read_frames

__all__ = ["read_frames"]
