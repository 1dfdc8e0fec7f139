"""TDConvED's settings. No torch here."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from ....artifacts.errors import require
from ....artifacts.settings import Factor, Settings, Share, Width


@dataclass(frozen=True)
class TdConvEdSettings(Settings):
    """The `[model]` section of the three TDConvED variants. Sizes are the paper's."""

    width: Width = 512
    attention_width: Width = 512
    kernel: Annotated[int, Interval(ge=1, le=31)] = 3
    encoder_blocks: Annotated[int, Interval(ge=0, le=64)] = 2
    decoder_blocks: Annotated[int, Interval(ge=1, le=64)] = 2
    dropout: Share = 0.3
    feature_dropout: Share = 0.2
    offset_rate: Factor = 0.1  # the offsets' learning rate, as a share of the others'

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.kernel % 2 == 1, f"kernel must be odd, to centre on a frame, not {self.kernel}")
