"""TDConvED's settings. No torch here."""

from dataclasses import dataclass

from ....artifacts.errors import require


@dataclass(frozen=True)
class TdConvEdSettings:
    """The `[model]` section of the three TDConvED variants. Sizes are the paper's."""

    width: int = 512
    attention_width: int = 512
    kernel: int = 3
    encoder_blocks: int = 2
    decoder_blocks: int = 2
    dropout: float = 0.3
    feature_dropout: float = 0.2
    offset_rate: float = 0.1  # the offsets' learning rate, as a share of the others'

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
        for name in ("dropout", "feature_dropout"):
            value = getattr(self, name)
            require(0 <= value < 1, f"{name} must be at least 0 and under 1, not {value}")
        require(0 <= self.offset_rate <= 100, f"offset_rate must be from 0 to 100, not {self.offset_rate}")
