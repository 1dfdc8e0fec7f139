"""MP-LSTM (Venugopalan et al., NAACL 2015): an LSTM that gets the mean frame with each word."""

from torch import Tensor, nn

from ...batches import VideoBatch
from ...prefixes import Prefixes
from ...settings import Sizes
from .decoder import LstmCaptioner, State
from .settings import LstmSettings


class MpLstm(LstmCaptioner[Tensor]):
    def __init__(self, settings: LstmSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.video_gates = nn.Linear(self.width, 4 * self.width, bias=False)

    def encode(self, videos: VideoBatch) -> Tensor:
        """Each video's share of the gates, (videos, 4 width)."""
        return self.video_gates(self._frames(videos.features.mean(1)))

    def unroll(self, encoded: Tensor, gates: Tensor, prefixes: Prefixes) -> Tensor:
        zeros = self._zeros(len(encoded))
        return self._run(gates + encoded.index_select(0, prefixes.video), prefixes, (zeros, zeros))

    def start(self, encoded: Tensor) -> State[Tensor]:
        return self._start_from_zeros(encoded, len(encoded))

    def step(self, state: State[Tensor], words: Tensor) -> tuple[Tensor, State[Tensor]]:
        return self._advance(state, self._gates(words) + state.encoded.index_select(0, state.video))
