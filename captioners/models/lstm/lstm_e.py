"""LSTM-E (Pan et al., CVPR 2016): MP-LSTM, and a loss that draws a video's embedding to its captions'."""

from dataclasses import replace

from torch import Tensor

from ...batches import CaptionBatch, Loss, VideoBatch
from ...prefixes import Prefixes
from ...settings import Sizes
from .decoder import State
from .mp_lstm import MpLstm
from .settings import LstmESettings


class LstmE(MpLstm):
    def __init__(self, settings: LstmESettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.relevance = settings.relevance

    def encode(self, videos: VideoBatch) -> Tensor:
        """Each video's embedding, (videos, width)."""
        return self.project(self.feature_dropout(self.standardize(videos.features.mean(1))))

    def loss(self, encoded: Tensor, captions: CaptionBatch, video_index: Tensor) -> Loss:
        """A caption's embedding is the mean of its words', which are the decoder's own."""
        words = captions.previous[:, 1:]
        present = (words != self.sizes.tokens.pad)[..., None]
        sentences = (self.words(words) * present).sum(1) / present.sum(1).clamp(min=1)
        distance = (encoded.index_select(0, video_index).float() - sentences).square().mean()
        return replace(super().loss(encoded, captions, video_index), auxiliary=self.relevance * distance)

    def unroll(self, encoded: Tensor, gates: Tensor, prefixes: Prefixes) -> Tensor:
        return super().unroll(self.video_gates(self.dropout(encoded)), gates, prefixes)

    def start(self, encoded: Tensor) -> State[Tensor]:
        return super().start(self.video_gates(self.dropout(encoded)))
