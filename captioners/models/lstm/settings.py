"""The settings of the LSTM baselines. No torch here."""

from dataclasses import dataclass

from ....artifacts.settings import Factor, Settings, Share, Width


@dataclass(frozen=True)
class LstmSettings(Settings):
    """The `[model]` section of mp-lstm, s2vt and ta. The defaults match TDConvED's, for a fair comparison."""

    width: Width = 512  # of frames, words and the LSTMs
    attention_width: Width = 512  # in ta
    dropout: Share = 0.3
    feature_dropout: Share = 0.2


@dataclass(frozen=True)
class LstmESettings(LstmSettings):
    """The `[model]` section of lstm-e."""

    relevance: Factor = 1.0  # the weight of the embeddings' mean squared distance, beside the loss of a word
