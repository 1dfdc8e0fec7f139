"""TSA-ED's settings. No torch here."""

import math
from dataclasses import dataclass

from ....artifacts.errors import require


@dataclass(frozen=True)
class TsaSettings:
    """The `[model]` section of the three TSA-ED variants. Sizes are the paper's."""

    segments: int = 3
    embedding_width: int = 500  # of frames, words and candidates
    lstm_width: int = 1000
    attention_width: int = 500
    dropout: float = 0.5
    # These three apply to the variants with attention. 0, 1 and 0 train as the paper does.
    encoder_dropout: float = 0.5  # the share of training captions that start from zeros, not from the encoder
    encoder_rate: float = 0.1  # the encoder's learning rate, as a share of the decoder's
    grounding_weight: float = 1.0
    normalize_candidates: bool = True  # to one scale, and centred on the training videos' mean
    predictor_embedding_width: int = 50
    predictor_width: int = 200
    predictor_learning_rate: float = 5e-3  # it must be ready by the first epoch that may be kept

    def __post_init__(self) -> None:
        for name in vars(self):
            if name.endswith("_width"):
                value = getattr(self, name)
                require(1 <= value <= 8192, f"{name} must be from 1 to 8192, not {value}")
        require(1 <= self.segments <= 1000, f"segments must be from 1 to 1000, not {self.segments}")
        for name in ("dropout", "encoder_dropout"):
            value = getattr(self, name)
            require(0 <= value < 1, f"{name} must be at least 0 and under 1, not {value}")
        for name in ("encoder_rate", "grounding_weight"):
            value = getattr(self, name)
            require(0 <= value <= 100, f"{name} must be from 0 to 100, not {value}")
        require(
            0 < self.predictor_learning_rate < math.inf,
            f"predictor_learning_rate must be positive, not {self.predictor_learning_rate}",
        )
