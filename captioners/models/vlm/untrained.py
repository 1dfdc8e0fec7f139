"""The language model as it was published, held to one short sentence."""

import math

import torch
from torch import Tensor

from ....parsing.pretrained_tokenizer import PretrainedTokenizer
from ...settings import Sizes
from .language import Hypotheses, LanguageModel


class OneSentence(LanguageModel):
    """For search only. The answer must begin with `opening`, and must end at its first full stop."""

    def __init__(self, prompt: str, opening: str, sizes: Sizes, tokenizer: PretrainedTokenizer) -> None:
        super().__init__(prompt, sizes, tokenizer)
        self._opening = tokenizer.encode(opening) if opening else []
        self._stops = torch.tensor(tokenizer.ending_in(".", "!", "?", '."', "\n"))

    def step(self, state: Hypotheses, words: Tensor) -> tuple[Tensor, Hypotheses]:
        written = int(state.sees[0].sum()) - len(self._context)
        logits, state = super().step(state, words)
        certain = torch.full_like(logits[0], -math.inf)
        if written < len(self._opening):
            certain[self._opening[written]] = 0
            return certain.expand_as(logits), state
        certain[self.sizes.tokens.end] = 0
        return torch.where(torch.isin(words, self._stops.to(words.device))[:, None], certain, logits), state
