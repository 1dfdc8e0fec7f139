"""Running a text tower, whose vectors lie among its image tower's rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tokenizers
import torch
from numpy.typing import NDArray
from torch import nn

from ....artifacts.pretrained import reading
from .torch_runtime import ModuleRunner

_NO_WORD = re.compile("▁*|<0x..>")  # a space, or one byte of a character that has no token


@dataclass(frozen=True)
class BuiltText:
    network: nn.Module  # from token ids (texts, length) to vectors
    tokenizer: Path  # its tokenizer.json
    length: int  # the most tokens that it reads
    always_pad: bool


class TextTower:
    def __init__(self, built: BuiltText, precision: str, device: str) -> None:
        self.length, self._built, self._device = built.length, built, torch.device(device)
        self._runner = ModuleRunner(built.network, precision, self._device)
        with reading(built.tokenizer) as path:
            self._tokenizer = tokenizers.Tokenizer.from_str(path.read_text("utf-8"))
        self._tokenizer.encode_special_tokens = True  # "</s>" in a user's text is spelled like any word
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(built.length)

    def _encode(self, text: str) -> tokenizers.Encoding:
        return self._tokenizer.encode(text.encode(errors="replace").decode())

    def is_too_long(self, text: str) -> bool:
        """Whether `embed` reads only its start."""
        return bool(self._encode(text).overflowing)

    def is_unreadable(self, text: str) -> bool:
        """Whether the tokenizer knows nothing of it, as SigLIP's knows no Chinese."""
        pieces = zip((encoding := self._encode(text)).ids, encoding.tokens, strict=True)
        marks = self._tokenizer.get_added_tokens_decoder()
        return not any(id_ not in marks and not _NO_WORD.fullmatch(token) for id_, token in pieces)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(texts, width), each of length 1."""
        ids = [self._encode(text).ids for text in texts]
        length = self.length if self._built.always_pad else max(map(len, ids))
        padded = torch.tensor([each + each[-1:] * (length - len(each)) for each in ids], device=self._device)
        with torch.inference_mode():
            return nn.functional.normalize(self._runner.features(padded).float()).cpu().numpy()
