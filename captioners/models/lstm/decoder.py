"""What the LSTM baselines share: a decoder that takes all captions step by step, with no padding."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Self

import torch
from torch import Tensor, nn

from ...interface import Encoded, PrefixCaptioner
from ...layers.dropout import Dropout
from ...layers.lstm import Lstm
from ...prefixes import Prefixes
from ...settings import Sizes
from .settings import LstmSettings


class GateLstm(Lstm):
    """Its inputs are already mapped to the gates, so that a video's share is computed once a video."""

    def __init__(self, width: int, context_width: int = 0) -> None:
        super().__init__(1, context_width, width)
        self.inputs: Any = nn.Identity()


@dataclass(frozen=True)
class State(Generic[Encoded]):
    encoded: Encoded
    video: Tensor  # (hypotheses,)
    hidden: Tensor  # (hypotheses, width)
    cell: Tensor

    def select(self, indices: Tensor) -> Self:
        return replace(self, video=self.video[indices], hidden=self.hidden[indices], cell=self.cell[indices])


class LstmCaptioner(PrefixCaptioner[Encoded, State[Encoded]]):
    def __init__(self, settings: LstmSettings, sizes: Sizes, context_width: int = 0) -> None:
        super().__init__(sizes)
        self.width = width = settings.width
        self.dropout = Dropout(settings.dropout)
        self.feature_dropout = Dropout(settings.feature_dropout)
        self.project = nn.Linear(sizes.feature_width, width)
        self.words = nn.Embedding(sizes.vocabulary, width)
        self.word_gates = nn.Linear(width, 4 * width)
        self.decoder = GateLstm(width, context_width)
        self.output = nn.Linear(width, sizes.vocabulary)

    @abstractmethod
    def unroll(self, encoded: Encoded, gates: Tensor, prefixes: Prefixes) -> Tensor:
        """The decoder's states (prefixes, width), given the words' share of its gates (prefixes, 4 width)."""

    def logits(self, encoded: Encoded, prefixes: Prefixes) -> Tensor:
        return self._logits(self.unroll(encoded, self._gates(prefixes.word), prefixes))

    def _frames(self, features: Tensor) -> Tensor:
        return self.dropout(self.project(self.feature_dropout(self.standardize(features))))

    def _gates(self, words: Tensor) -> Tensor:
        return self.word_gates(self.dropout(self.words(words)))

    def _logits(self, states: Tensor) -> Tensor:
        return self.output(self.dropout(states))

    def _zeros(self, count: int) -> Tensor:
        return self.output.weight.new_zeros(count, self.width)

    def _run(
        self,
        gates: Tensor,
        prefixes: Prefixes,
        start: tuple[Tensor, Tensor],
        context_at: Callable[[int, Tensor], Tensor] | None = None,
    ) -> Tensor:
        """`start` is each video's hidden and cell state."""
        parents = prefixes.parents_by_length()
        return torch.cat(self.decoder.unroll(gates, prefixes.counts, *start, context_at, parents)[0])

    def _start_from_zeros(self, encoded: Encoded, videos: int) -> State[Encoded]:
        zeros = self._zeros(videos)
        return State(encoded, torch.arange(videos, device=zeros.device), zeros, zeros)

    def _advance(
        self, state: State[Encoded], gates: Tensor, context: Tensor | None = None
    ) -> tuple[Tensor, State[Encoded]]:
        hidden, cell = self.decoder.step(gates, context, state.hidden, state.cell)
        return self._logits(hidden), replace(state, hidden=hidden, cell=cell)
