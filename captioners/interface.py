"""What the trainer and the search know of a captioner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from torch import Tensor, nn

from ..parsing import tokenizers
from .batches import CaptionBatch, Loss, VideoBatch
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
class _NoSettings:
    pass


class Captioner(nn.Module, ABC, Generic[Encoded, State]):
    """The base of a captioner, which is built as `Model(settings, sizes)`.

    Its trainable weights and its buffers are saved in the run. Frozen weights, whose `requires_grad` is
    false, are not: the constructor must make the same ones each time, and a hash checks that it does.

    In training, `encode`, `loss`, `start` and `step` may run under bfloat16 autocast, and self-critical
    training takes gradients through the last two.
    Randomness comes from torch's global generator, which the trainer seeds for each epoch.
    """

    # What a user's own class says of itself. For vidcap's models, `models.table` says it without torch.
    Settings: ClassVar[type[Any]] = _NoSettings  # a dataclass: the [model] section
    Tokenizer: ClassVar[type[tokenizers.Tokenizer]] = tokenizers.WordTokenizer
    train_defaults: ClassVar[Mapping[str, Any]] = {}  # over those of the [train] section
    needs_trajectories: ClassVar[bool] = False  # for `VideoBatch.candidates`
    needs_transitions: ClassVar[bool] = False  # for `CaptionBatch.transitions`, which count words

    videos_at_once = 64  # the most that a search encodes together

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
        """Give each hypothesis its last token, (hypotheses,): `sizes.tokens.start` at first.

        Returns the next token's logits, (hypotheses, vocabulary), and the new state.
        """

    def trace(self, video: VideoBatch, words: Sequence[int]) -> object:
        """How the model reads one video for a finished caption, for its page: one of `traces`, or None."""
        return None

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
        prefixes = self.prefixes(captions, video_index)
        logits = self.logits(encoded, prefixes)
        return Loss(-prefixes.log_probabilities(logits), logits=logits, row_of_step=prefixes.of_step)

    def prefixes(self, captions: CaptionBatch, video_index: Tensor) -> Prefixes:
        tokens = self.sizes.tokens
        targets = [(*each, tokens.end) for each in captions.sentences]
        return Prefixes.of(targets, captions.videos or video_index.tolist(), tokens.start, video_index.device)
