"""S2VT (Venugopalan et al., ICCV 2015): two stacked LSTMs run over the frames, and then the words.

The lower one never sees a word, so it runs once a video, however many captions or hypotheses that has.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from ...batches import VideoBatch
from ...prefixes import Prefixes
from ...settings import Sizes
from .decoder import GateLstm, LstmCaptioner, State
from .settings import LstmSettings


@dataclass(frozen=True)
class Encoded:
    """Hidden and cell states, each (videos, width)."""

    lower: tuple[Tensor, Tensor]  # in a search, it moves on with each step
    upper: tuple[Tensor, Tensor]  # after the last frame


class S2vt(LstmCaptioner[Encoded]):
    """Where an LSTM reads zeros in place of a frame or a word, only that input's bias is left."""

    def __init__(self, settings: LstmSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.frame_gates = nn.Linear(self.width, 4 * self.width)
        self.lower = GateLstm(self.width)
        self.lower_gates = nn.Linear(self.width, 4 * self.width, bias=False)

    def encode(self, videos: VideoBatch) -> Encoded:
        count, rows, _ = videos.features.shape
        frames = self._frames(videos.features).transpose(0, 1).flatten(0, 1)
        zeros = self._zeros(count)
        lower, lower_cell = self.lower.unroll(self.frame_gates(frames), [count] * rows, zeros, zeros)
        gates = self.lower_gates(torch.cat(lower))
        gates = gates + self.word_gates.bias.to(gates.dtype)
        upper, upper_cell = self.decoder.unroll(gates, [count] * rows, zeros, zeros)
        return Encoded((lower[-1], lower_cell), (upper[-1], upper_cell))

    def unroll(self, encoded: Encoded, gates: Tensor, prefixes: Prefixes) -> Tensor:
        # The lower LSTM runs on as long as each video's longest caption, with the longest first.
        video, videos = prefixes.video, len(encoded.lower[0])
        lengths = video.new_zeros(videos).scatter_reduce(0, video, prefixes.length + 1, "amax")
        lengths, order = lengths.sort(descending=True, stable=True)
        counts = (torch.arange(len(prefixes.counts), device=video.device)[:, None] < lengths).sum(1)
        hidden, cell = (each.index_select(0, order) for each in encoded.lower)
        no_frames = self.frame_gates.bias.to(gates.dtype).expand(sum(listed := counts.tolist()), -1)
        lower = self.lower_gates(torch.cat(self.lower.unroll(no_frames, listed, hidden, cell)[0]))
        rows = (counts.cumsum(0) - counts)[prefixes.length] + order.argsort()[video]
        return self._run(gates + lower.index_select(0, rows), prefixes, encoded.upper)

    def start(self, encoded: Encoded) -> State[Encoded]:
        hidden, cell = encoded.upper
        return State(encoded, torch.arange(len(hidden), device=hidden.device), hidden, cell)

    def step(self, state: State[Encoded], words: Tensor) -> tuple[Tensor, State[Encoded]]:
        lower = self.lower.step(self.frame_gates.bias, None, *state.encoded.lower)
        gates = self._gates(words) + self.lower_gates(lower[0]).index_select(0, state.video)
        return self._advance(replace(state, encoded=replace(state.encoded, lower=lower)), gates)
