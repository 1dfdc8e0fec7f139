"""The settings of the LSTM baselines. No torch here."""

from dataclasses import dataclass

from ....artifacts.errors import require


@dataclass(frozen=True)
class LstmSettings:
    """The `[model]` section of mp-lstm, s2vt and ta. The defaults match TDConvED's, for a fair comparison."""

    width: int = 512  # of frames, words and the LSTMs
    attention_width: int = 512  # in ta
    dropout: float = 0.3
    feature_dropout: float = 0.2

    def __post_init__(self) -> None:
        for name in ("width", "attention_width"):
            value = getattr(self, name)
            require(1 <= value <= 8192, f"{name} must be from 1 to 8192, not {value}")
        for name in ("dropout", "feature_dropout"):
            value = getattr(self, name)
            require(0 <= value < 1, f"{name} must be at least 0 and under 1, not {value}")
