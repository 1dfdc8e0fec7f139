"""TDConvED's settings, and what it shows of its work. No torch here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...artifacts.errors import require


@dataclass(frozen=True)
class TdConvEdSettings:
    """The `[model]` section of the three TDConvED variants. Sizes are the paper's."""

    width: int = 512
    attention_width: int = 512
    kernel: int = 3
    encoder_blocks: int = 2
    decoder_blocks: int = 2
    dropout: float = 0.5

    def __post_init__(self) -> None:
        for name, least, most in (
            ("width", 1, 8192),
            ("attention_width", 1, 8192),
            ("kernel", 1, 31),
            ("encoder_blocks", 0, 64),
            ("decoder_blocks", 1, 64),
        ):
            value = getattr(self, name)
            require(least <= value <= most, f"{name} must be from {least} to {most}, not {value}")
        require(self.kernel % 2 == 1, f"kernel must be odd, to centre on a frame, not {self.kernel}")
        require(0 <= self.dropout < 1, f"dropout must be at least 0 and under 1, not {self.dropout}")


@dataclass(frozen=True)
class FrameTrace:
    """How TDConvED read one video."""

    attention: NDArray[np.float32] | None  # (words, rows), eq. 9; None in the variants without it
    # (blocks, rows, kernel), eq. 3: tap n of row i reads at i + n - kernel // 2 + offset, in rows.
    offsets: NDArray[np.float32] | None  # None without encoder blocks
