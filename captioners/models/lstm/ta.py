"""TA (Yao et al., ICCV 2015): an LSTM with additive attention over the frames, queried by its last state."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...batches import VideoBatch
from ...layers.attention import TemporalAttention
from ...prefixes import Prefixes
from ...settings import Sizes
from ...traces import FrameTrace
from .decoder import LstmCaptioner, State
from .settings import LstmSettings


@dataclass(frozen=True)
class Encoded:
    frames: Tensor  # (videos, rows, width)
    keys: Tensor  # (videos, rows, attention width)


class Ta(LstmCaptioner[Encoded]):
    def __init__(self, settings: LstmSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes, context_width=settings.width)
        self.attention = TemporalAttention(settings.width, settings.attention_width)

    def encode(self, videos: VideoBatch) -> Encoded:
        frames = self._frames(videos.features)
        return Encoded(frames, self.attention.key(frames))

    def unroll(self, encoded: Encoded, gates: Tensor, prefixes: Prefixes) -> Tensor:
        zeros, videos = self._zeros(len(encoded.frames)), prefixes.video.split(prefixes.counts)
        return self._run(
            gates,
            prefixes,
            (zeros, zeros),
            lambda step, hidden: self._attend(encoded, videos[step], hidden)[0],
        )

    def start(self, encoded: Encoded) -> State[Encoded]:
        return self._start_from_zeros(encoded, len(encoded.frames))

    def step(self, state: State[Encoded], words: Tensor) -> tuple[Tensor, State[Encoded]]:
        context, _ = self._attend(state.encoded, state.video, state.hidden)
        return self._advance(state, self._gates(words), context)

    @torch.no_grad()
    def trace(self, video: VideoBatch, words: Sequence[int]) -> FrameTrace:
        state, weights = self.start(self.encode(video)), []
        for word in (self.sizes.tokens.start, *words):
            weights.append(self._attend(state.encoded, state.video, state.hidden)[1])
            _, state = self.step(state, state.video.new_tensor([word]))
        return FrameTrace(torch.cat(weights)[:-1].cpu().numpy(), None)

    def _attend(self, encoded: Encoded, video: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        return self.attention(hidden, video, encoded.keys, encoded.frames)
