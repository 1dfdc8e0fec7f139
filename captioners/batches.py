"""What a captioner is given: videos, and captions of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..artifacts.records import Candidates
from ..parsing.tokenizers import SpecialTokens
from .transfers import send


@dataclass(frozen=True)
class LazyCandidates:
    """One video's `Candidates`, whose maps stay on disk until a model asks for them."""

    descriptors: NDArray[np.float32]  # (candidates, channels)
    boxes: NDArray[np.float32]  # (candidates, 6)
    # Gives the whole record, with its maps. A call may read a file, so keep the result for the batch.
    with_maps: Callable[[], Candidates]
    contrast: float = 1.0  # the search's, for the model to apply once it has centred the descriptors

    @classmethod
    def of(cls, candidates: Candidates) -> Self:
        return cls(candidates.descriptors, candidates.boxes, lambda: candidates)


@dataclass(frozen=True)
class VideoBatch:
    features: Tensor  # (videos, rows, width), float32, on the model's device
    candidates: Sequence[LazyCandidates] | None = None  # for models that need trajectories


@dataclass(frozen=True)
class Loss:
    """The trainer minimises `captions.sum() / steps in the batch + auxiliary`."""

    captions: Tensor  # (captions,), float32: minus the log-probability of each, its end included
    auxiliary: Tensor | float = 0.0  # a scalar, such as the mean loss of a transition predictor
    # Label smoothing needs the logits, (rows, vocabulary), and each step's row unless each has its own.
    logits: Tensor | None = None
    row_of_step: Tensor | None = None


@dataclass(frozen=True)
class CaptionBatch:
    """Captions of n tokens each, which a model predicts in n + 1 steps: the tokens, then the end."""

    sentences: Sequence[Sequence[int]]  # the n ids of each
    previous: Tensor  # (captions, most steps): the start and the ids, then padding; on the model's device
    targets: Tensor  # (captions, most steps): the ids and the end, then padding
    transitions: Sequence[Sequence[int]] | None = None  # the oracle's 2n, for models that need them
    videos: Sequence[int] | None = None  # the trainer's `video_index` as a list, which spares a GPU a wait

    @classmethod
    def of(
        cls,
        sentences: Sequence[Sequence[int]],
        transitions: Sequence[Sequence[int]] | None = None,
        device: torch.device | str = "cpu",
        *,
        tokens: SpecialTokens,
        videos: Sequence[int] | None = None,
    ) -> Self:
        longest = max(map(len, sentences))
        padded = [(each, [tokens.pad] * (longest - len(each))) for each in sentences]
        previous = send([[tokens.start, *each, *pad] for each, pad in padded], device)
        targets = send([[*each, tokens.end, *pad] for each, pad in padded], device)
        return cls(sentences, previous, targets, transitions, videos)

    def loss(self, logits: Tensor) -> Loss:
        """The cross-entropy of logits, (captions, most steps, vocabulary), that follow `previous`."""
        steps = [(caption, at) for caption, each in enumerate(self.sentences) for at in range(len(each) + 1)]
        caption, step = send(steps, logits.device).T
        logits = logits[caption, step].float()
        nats = nn.functional.cross_entropy(logits, self.targets[caption, step], reduction="none")
        return Loss(nats.new_zeros(len(self.sentences)).index_add(0, caption, nats), logits=logits)
