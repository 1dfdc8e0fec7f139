"""Models, search, training and metrics. The public names are what a user's own captioner is built on."""

from typing import TYPE_CHECKING

from ..artifacts.lazy import lazy_names
from ..parsing.tokenizers import SpecialTokens, Tokenizer
from .settings import Sizes

if TYPE_CHECKING:
    from .batches import CaptionBatch, Loss, VideoBatch
    from .interface import Captioner

__all__ = ["CaptionBatch", "Captioner", "Loss", "Sizes", "SpecialTokens", "Tokenizer", "VideoBatch"]

__getattr__ = lazy_names(__name__, {".batches": "CaptionBatch Loss VideoBatch", ".interface": "Captioner"})
