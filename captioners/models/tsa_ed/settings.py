"""TSA-ED's settings. No torch here."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from ....artifacts.settings import Factor, Positive, Settings, Share, Width


@dataclass(frozen=True)
class TsaSettings(Settings):
    """The `[model]` section of the three TSA-ED variants. Sizes are the paper's."""

    segments: Annotated[int, Interval(ge=1, le=1000)] = 3
    embedding_width: Width = 500  # of frames, words and candidates
    lstm_width: Width = 1000
    attention_width: Width = 500
    dropout: Share = 0.5
    # These three apply to the variants with attention. 0, 1 and 0 train as the paper does.
    encoder_dropout: Share = 0.5  # the share of training captions that start from zeros, not from the encoder
    encoder_rate: Factor = 0.1  # the encoder's learning rate, as a share of the decoder's
    grounding_weight: Factor = 1.0
    normalize_candidates: bool = True  # to one scale, and centred on the training videos' mean
    predictor_embedding_width: Width = 50
    predictor_width: Width = 200
    predictor_learning_rate: Positive = 5e-3  # it must be ready by the first epoch that may be kept
