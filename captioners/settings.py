"""Settings of training and search. No torch here."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from ..artifacts.errors import require

MAX_BEAM = 100
SELF_CRITICAL_DEFAULTS = {"learning_rate": 1e-4, "epochs": 4}  # over the model's own


@dataclass(frozen=True)
class Sizes:
    """What the data decides of a model's shape."""

    feature_width: int  # of all the features together
    vocabulary: int  # special tokens included
    longest_caption: int  # words, in training; search may go past it
    rows: int = 25  # of each video's features, as the loader gives them
    candidate_width: int = 0  # channels of descriptors and maps; 0 without trajectories


@dataclass(frozen=True)
class TrainSettings:
    """The `[train]` section. `models.table` holds the defaults in which a model differs."""

    epochs: int = 30
    patience: int = 5  # stop after this many epochs without a better one; 0 never does
    seed: int = 0
    learning_rate: float = 1e-3
    batch_size: int = 64  # captions
    captions_per_video: int = 8  # that share one encoder pass in a batch
    clipping: Literal["norm", "value", "none"] = "norm"  # of the whole gradient, or of each element
    clip_at: float = 1.0
    average_epochs: float = 1.0  # the weights kept are a running mean over about this long; 0 for none
    self_critical: bool = False  # learn from the CIDEr-D of sampled captions, and not from the references
    min_word_count: int | None = None  # None chooses by the amount of text
    max_caption_words: int = 200
    rows: int | None = None  # None takes the cache's, up to 100, or 25 where that varies
    standardize: bool = True
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    device: str = "auto"
    memory_megabytes: int = 1024  # for features kept between batches; trajectories get an eighth more

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "captions_per_video", "min_word_count", "max_caption_words"):
            value = getattr(self, name)
            require(value is None or value >= 1, f"{name} must be at least 1, not {value}")
        for name in ("patience", "average_epochs", "memory_megabytes"):
            require(
                0 <= getattr(self, name) < math.inf, f"{name} must be 0 or more, not {getattr(self, name)}"
            )
        for name in ("learning_rate", "clip_at"):
            require(0 < getattr(self, name) < math.inf, f"{name} must be positive, not {getattr(self, name)}")
        require(self.rows is None or 1 <= self.rows <= 1000, f"rows must be from 1 to 1000, not {self.rows}")
        require(0 <= self.seed < 2**63, f"seed must be from 0 to 2^63 - 1, not {self.seed}")
        require(self.clipping in ("norm", "value", "none"), "clipping must be norm, value or none")
        require(self.precision in ("auto", "fp32", "bf16"), "precision must be auto, fp32 or bf16")
        require(
            re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", self.device) is not None,
            f"device must be auto, cpu, cuda, or one GPU as in cuda:0, not {self.device!r}",
        )


@dataclass(frozen=True)
class SearchSettings:
    """The `[search]` section."""

    beam: int = 5
    max_words: int | None = None  # None takes the longest training caption's
    length_penalty: float = 0.5  # a finished caption scores its log-probability / steps ** this

    def __post_init__(self) -> None:
        require(1 <= self.beam <= MAX_BEAM, f"beam must be from 1 to {MAX_BEAM}, not {self.beam}")
        require(
            self.max_words is None or self.max_words >= 1,
            f"max_words must be at least 1, not {self.max_words}",
        )
        require(
            0 <= self.length_penalty <= 2, f"length_penalty must be from 0 to 2, not {self.length_penalty}"
        )
