"""What the LSTM baselines share: a decoder that takes all captions step by step, with no padding."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..batches import CaptionBatch, VideoBatch
from ..interface import Captioner, Encoded, Loss
from ..settings import Sizes
from .dropout import Dropout
from .lstm_settings import LstmSettings
from .tdconved_settings import FrameTrace
from .tsa_lstm import Lstm


class GateLstm(Lstm):
    """Its inputs are already mapped to the gates, so that a video's share is computed once a video."""

    def __init__(self, width: int, context_width: int = 0) -> None:
        super().__init__(1, context_width, width)
        self.inputs: Any = nn.Identity()


@dataclass(frozen=True)
class Packing:
    """Sequences laid out step by step, longest first, so that those still running are the first rows."""

    order: Tensor  # (sequences,), by falling length
    counts: list[int]  # how many reach each step
    sequence: Tensor  # (sum of lengths,): whose each row is
    step: Tensor  # (sum of lengths,)

    @classmethod
    def of(cls, lengths: Tensor) -> Self:
        lengths, order = lengths.sort(descending=True, stable=True)
        running = torch.arange(int(lengths[0]), device=lengths.device)[:, None] < lengths
        step, rank = running.nonzero(as_tuple=True)
        return cls(order, running.sum(1).tolist(), order[rank], step)


@dataclass(frozen=True)
class State(Generic[Encoded]):
    encoded: Encoded
    video: Tensor  # (hypotheses,)
    hidden: Tensor  # (hypotheses, width)
    cell: Tensor

    def select(self, indices: Tensor) -> Self:
        return replace(self, video=self.video[indices], hidden=self.hidden[indices], cell=self.cell[indices])


class LstmCaptioner(Captioner[Encoded, State[Encoded]]):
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
    def unroll(self, encoded: Encoded, gates: Tensor, packing: Packing, video_index: Tensor) -> Tensor:
        """The decoder's states (steps, width), given the words' share of its gates (steps, 4 width)."""

    def loss(self, encoded: Encoded, captions: CaptionBatch, video_index: Tensor) -> Loss:
        packing = Packing.of(video_index.new_tensor([len(each) + 1 for each in captions.sentences]))
        places = packing.sequence, packing.step
        states = self.unroll(encoded, self._gates(captions.previous[places]), packing, video_index)
        losses = F.cross_entropy(self._logits(states).float(), captions.targets[places], reduction="none")
        return Loss(losses.new_zeros(len(video_index)).index_add(0, packing.sequence, losses))

    def trace(self, video: VideoBatch, words: Sequence[int]) -> FrameTrace:
        return FrameTrace(None, None)

    def _frames(self, features: Tensor) -> Tensor:
        return self.dropout(self.project(self.feature_dropout(self.standardize(features))))

    def _gates(self, words: Tensor) -> Tensor:
        return self.word_gates(self.dropout(self.words(words)))

    def _logits(self, states: Tensor) -> Tensor:
        return self.output(self.dropout(states))

    def _zeros(self, count: int) -> Tensor:
        return self.output.weight.new_zeros(count, self.width)

    def _from_zeros(
        self, gates: Tensor, packing: Packing, context_at: Callable[[int, Tensor], Tensor] | None = None
    ) -> Tensor:
        zeros = self._zeros(len(packing.order))
        return torch.cat(self.decoder.unroll(gates, packing.counts, zeros, zeros, context_at)[0])

    def _start_from_zeros(self, encoded: Encoded, videos: int) -> State[Encoded]:
        zeros = self._zeros(videos)
        return State(encoded, torch.arange(videos, device=zeros.device), zeros, zeros)

    def _advance(
        self, state: State[Encoded], gates: Tensor, context: Tensor | None = None
    ) -> tuple[Tensor, State[Encoded]]:
        hidden, cell = self.decoder.step(gates, context, state.hidden, state.cell)
        return self._logits(hidden), replace(state, hidden=hidden, cell=cell)
