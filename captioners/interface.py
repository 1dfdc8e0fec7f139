"""What the trainer and the search know of a captioner."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

from torch import Tensor, nn

from .batches import CaptionBatch, VideoBatch
from .layers.standardizer import Standardizer
from .prefixes import Prefixes
from .settings import Sizes


class SearchState(Protocol):
    """What a model remembers of each hypothesis."""

    def select(self, indices: Tensor) -> Self:
        """The hypotheses at `indices`, (kept,), which may repeat, reorder and drop them."""
        ...


Encoded = TypeVar("Encoded")
State = TypeVar("State", bound=SearchState)


@dataclass(frozen=True)
class Loss:
    """The trainer minimises `captions.sum() / steps in the batch + auxiliary`."""

    captions: Tensor  # (captions,), float32: minus the log-probability of each, END included
    auxiliary: Tensor | float = 0.0  # a scalar, such as the mean loss of a transition predictor


class Captioner(nn.Module, ABC, Generic[Encoded, State]):
    """A model is built as `Model(settings, sizes)`, and is all in its `state_dict`.

    In training, `encode`, `loss`, `start` and `step` may run under bfloat16 autocast, and self-critical
    training takes gradients through the last two.
    Randomness comes from torch's global generator, which the trainer seeds for each epoch.
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        # The trainer fits this to the training videos. Apply it to `videos.features` in `encode`.
        self.standardize = Standardizer(sizes.feature_width)

    @abstractmethod
    def encode(self, videos: VideoBatch) -> Encoded:
        """All that depends on the videos alone."""

    @abstractmethod
    def loss(self, encoded: Encoded, captions: CaptionBatch, video_index: Tensor) -> Loss:
        """Teacher-forced loss. Caption c describes video `video_index[c]`, in any order."""

    @abstractmethod
    def start(self, encoded: Encoded) -> State:
        """One empty hypothesis for each video."""

    @abstractmethod
    def step(self, state: State, words: Tensor) -> tuple[Tensor, State]:
        """Give each hypothesis its last word, (hypotheses,): START at first, and never END.

        Returns the next word's logits, (hypotheses, vocabulary), and the new state.
        """

    @abstractmethod
    def trace(self, video: VideoBatch, words: Sequence[int]) -> object:
        """A record of how the model reads one video for a finished caption (no END), for a page."""

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        """The optimiser's groups, for a model whose parts learn at different rates."""
        return [{"params": list(self.parameters()), "lr": learning_rate}]

    def validation_figures(self, captions: CaptionBatch) -> dict[str, float]:
        """Further figures for the log and `metrics.json`, from all the validation captions."""
        return {}


class PrefixCaptioner(Captioner[Encoded, State]):
    """A model whose next word depends on the video and the words so far, and on nothing else.

    It trains faster: a beginning that captions share is computed once, and self-critical training needs
    no gradient through `step`.
    """

    @abstractmethod
    def logits(self, encoded: Encoded, prefixes: Prefixes) -> Tensor:
        """Of the word after each prefix, (prefixes, vocabulary)."""

    def loss(self, encoded: Encoded, captions: CaptionBatch, video_index: Tensor) -> Loss:
        prefixes = Prefixes.of(captions.tokens(), video_index)
        return Loss(-prefixes.log_probabilities(self.logits(encoded, prefixes)))
