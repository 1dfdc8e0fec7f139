"""Video decoding, and the networks that turn frames into features."""

from .backbones.spec import Preprocessing, Window
from .video.decode import read_frames

__all__ = ["Preprocessing", "Window", "read_frames"]
