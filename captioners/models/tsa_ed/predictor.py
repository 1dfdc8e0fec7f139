"""The next transition from the stack alone, for captions that are still being written (TSA-ED, section 4)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....parsing.tokenizers import SpecialTokens
from ....parsing.transitions import SHIFT, Item, Stack, attach
from ...settings import Sizes
from ...transfers import send
from .settings import TsaSettings

_FEATURES = 15
_BATCH_CAPTIONS = 2048


def stack_words(stack: Stack, words: Sequence[int], tokens: SpecialTokens) -> list[int]:
    """The words of the top three items, and of six children of each of the top two.

    On each side those are the two outermost children, and the outermost's own outermost. The stack has at
    least two words. The start token stands for the root, and padding for a child that is not there.
    """
    items: list[Item | None] = [stack[-1], stack[-2]]
    for item in (stack[-1], stack[-2]):
        left, right = (*item.left, None, None)[:2], (*item.right, None, None)[:2]
        items += [*left, left[0].left[0] if left[0] and left[0].left else None]
        items += [*right, right[0].right[0] if right[0] and right[0].right else None]
    third = words[stack[-3].word] if len(stack) > 2 else tokens.start
    return [third, *(words[item.word] if item else tokens.pad for item in items)]


def arcs_before_shifts(moves: Sequence[int]) -> list[list[int]]:
    """For each of n words and the end token, the arcs made just before it. The root's is left out."""
    arcs: list[list[int]] = [[]]
    for move in moves[:-1]:
        if move == SHIFT:
            arcs.append([])
        else:
            arcs[-1].append(move)
    return arcs


class TransitionPredictor(nn.Module):
    """It is asked only where there is a choice: with fewer than two words on the stack, SHIFT is forced."""

    def __init__(self, settings: TsaSettings, sizes: Sizes) -> None:
        super().__init__()
        self._tokens = sizes.tokens
        self.words = nn.Embedding(sizes.vocabulary, settings.predictor_embedding_width)
        self.hidden = nn.Linear(_FEATURES * settings.predictor_embedding_width, settings.predictor_width)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(settings.predictor_width, 3)
        # Most words are rare, and should say little until they have been learnt.
        nn.init.normal_(self.words.weight, std=0.1)

    def forward(self, features: Sequence[Sequence[int]]) -> Tensor:
        """Logits of SHIFT, LEFT and RIGHT, (stacks, 3), from each stack's `stack_words`."""
        ids = send(features, self.words.weight.device, torch.long).view(-1, _FEATURES)
        return self.output(self.dropout(self.hidden(self.words(ids).flatten(1)).relu()))

    def loss(self, sentences: Sequence[Sequence[int]], transitions: Sequence[Sequence[int]]) -> Tensor:
        """Mean cross-entropy over the oracle's choices."""
        logits, moves = self._along_oracle(sentences, transitions)
        return F.cross_entropy(logits, moves, reduction="sum") / max(len(moves), 1)

    @torch.no_grad()
    def accuracy(
        self, sentences: Sequence[Sequence[int]], transitions: Sequence[Sequence[int]]
    ) -> dict[str, float]:
        """The share of the oracle's choices that it gets right, and that the commonest of them would."""
        right, counts = 0, torch.zeros(3, dtype=torch.long)
        for start in range(0, len(sentences), _BATCH_CAPTIONS):
            part = slice(start, start + _BATCH_CAPTIONS)
            logits, moves = self._along_oracle(sentences[part], transitions[part])
            right += int((logits.argmax(1) == moves).sum())
            counts += moves.cpu().bincount(minlength=3)
        total = int(counts.sum())
        if not total:
            return {}
        return {"transition_accuracy": right / total, "commonest_move_accuracy": int(counts.max()) / total}

    def _along_oracle(
        self, sentences: Sequence[Sequence[int]], transitions: Sequence[Sequence[int]]
    ) -> tuple[Tensor, Tensor]:
        features, chosen = [], []
        for words, moves in zip(sentences, transitions, strict=True):
            stack: Stack = ()
            shifted = 0
            for move in moves[:-1]:
                if len(stack) > 1:
                    features.append(stack_words(stack, words, self._tokens))
                    chosen.append(move)
                stack = (*stack, Item(shifted)) if move == SHIFT else attach(stack, move)
                shifted += move == SHIFT
        logits = self(features)
        return logits, send(chosen, logits.device, torch.long)
