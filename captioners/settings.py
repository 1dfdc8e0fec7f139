"""Settings of training and search. No torch here."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval, Predicate

from ..artifacts.errors import require
from ..artifacts.settings import Count, Positive, Settings, Share
from ..parsing.tokenizers import SpecialTokens, WordTokenizer

_Amount = Annotated[int, Interval(ge=0)]
_Rate = Annotated[float, Interval(ge=0, lt=math.inf)]
_Device = Annotated[
    str,
    Predicate(re.compile(r"auto|cpu|mps|cuda(:[0-9]{1,3})?").fullmatch),  # pyright: ignore
    "auto, cpu, mps, cuda, or one GPU as in cuda:0",
]
MOST_WORDS = 1000
# Over the model's own. Its validation loss rises, and so cannot choose an epoch.
SELF_CRITICAL_DEFAULTS = {"learning_rate": 1e-4, "epochs": 4, "cider_noise": 0.0}


@dataclass(frozen=True)
class Sizes:
    """What the data decides of a model's shape."""

    feature_width: Count  # of all the features together
    vocabulary: int  # special tokens included
    longest_caption: _Amount  # tokens, in training; search may go past it
    rows: Annotated[int, Interval(ge=1, le=1_000_000)] = (
        25  # of each video's features, as the loader gives them
    )
    candidate_width: _Amount = 0  # channels of descriptors and maps; 0 without trajectories
    tokens: SpecialTokens = WordTokenizer.special  # the tokenizer's, and so not stored with the others


@dataclass(frozen=True)
class TrainSettings(Settings):
    """The `[train]` section. `models.table` holds the defaults in which a model differs."""

    epochs: Count = 30
    patience: _Amount = 5  # stop after this many epochs without a better one; 0 never does
    seed: Annotated[int, Interval(ge=0, le=2**63 - 1)] = 0
    learning_rate: Positive = 1e-3
    batch_size: Count = 64  # captions
    captions_per_video: Count = 8  # that share one encoder pass in a batch
    clipping: Literal["norm", "value", "none"] = "norm"  # of the whole gradient, or of each element
    clip_at: Positive = 1.0
    average_epochs: _Rate = 1.0  # the weights kept are a running mean over about this long; 0 for none
    self_critical: bool = False  # learn from the CIDEr-D of sampled captions, and not from the references
    min_word_count: Count | None = None  # None chooses by the amount of text
    max_caption_words: Count = 200
    rows: Annotated[int, Interval(ge=1, le=1000)] | None = (
        None  # None takes the cache's, up to 100, or 25 where that varies
    )
    standardize: bool = True
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    device: _Device = "auto"
    # For features kept between batches; trajectories get half as much again. None fits it to the machine.
    memory_megabytes: _Amount | None = None
    warmup_steps: _Amount = 0  # batches over which the learning rate rises to its full value
    decay: Literal["none", "linear", "cosine"] = "none"  # of the rate, to 0 at the end of the last epoch
    weight_decay: _Rate = 0.0  # AdamW's, of matrices only
    label_smoothing: Share = 0.0  # the share of each target that is spread over all tokens
    # In place of `batch_size`. An epoch then takes each video once, with up to `captions_per_video` captions.
    videos_per_batch: Count | None = None
    by_character: bool = False  # in scripts without spaces each character is a word, for training and scores
    typical_captions: Count | None = None  # learn only so many of a video's: those most like its others
    deterministic: bool = True  # sum in a fixed order, which on a GPU costs time
    cider_noise: _Rate = 0.0  # of one validation video, as a share. Within it, the loss chooses the epoch
    consistency: _Rate = 0.0  # the weight of the disagreement between two passes under different dropout


@dataclass(frozen=True)
class SearchSettings(Settings):
    """The `[search]` section."""

    beam: Annotated[int, Interval(ge=1, le=100)] = 5
    # In the model's tokens. None takes the longest training caption's.
    max_words: Annotated[int, Interval(ge=1, le=MOST_WORDS)] | None = None
    length_penalty: Annotated[float, Interval(ge=0, le=2)] = (
        0.5  # a finished caption scores its log-probability / steps ** this
    )
    # Drop a caption that could not win even if so many more tokens cost nothing. None looks to the limit.
    lookahead: Annotated[int, Interval(ge=1, le=MOST_WORDS)] | None = None
    # The model sees a video's features this many times as far from the training videos' mean.
    contrast: Annotated[float, Interval(gt=0, le=10)] = 1.0

    def check_against(self, train: TrainSettings) -> None:
        require(
            self.contrast == 1 or train.standardize,
            "contrast in [search] is measured from the training videos' mean, which a model with "
            "standardize = false does not know. Leave contrast at 1.0.",
        )
