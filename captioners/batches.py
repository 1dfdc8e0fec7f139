"""What a captioner is given: videos, and captions of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..artifacts.records import Candidates
from ..parsing.vocabulary import END, PAD, START


@dataclass(frozen=True)
class LazyCandidates:
    """One video's `Candidates`, whose maps stay on disk until a model asks for them."""

    descriptors: NDArray[np.float32]  # (candidates, channels)
    boxes: NDArray[np.float32]  # (candidates, 6)
    # Gives the whole record, with its maps. A call may read a file, so keep the result for the batch.
    with_maps: Callable[[], Candidates]

    @classmethod
    def of(cls, candidates: Candidates) -> Self:
        return cls(candidates.descriptors, candidates.boxes, lambda: candidates)


@dataclass(frozen=True)
class VideoBatch:
    features: Tensor  # (videos, rows, width), float32, on the model's device
    candidates: Sequence[LazyCandidates] | None = None  # for models that need trajectories


@dataclass(frozen=True)
class CaptionBatch:
    """Captions of n words each, which a model predicts in n + 1 steps: the words, then END."""

    sentences: Sequence[Sequence[int]]  # the n word ids of each
    previous: Tensor  # (captions, most steps): START and the words, then PAD; on the model's device
    targets: Tensor  # (captions, most steps): the words and END, then PAD
    transitions: Sequence[Sequence[int]] | None = None  # the oracle's 2n, for models that need them

    @classmethod
    def of(
        cls,
        sentences: Sequence[Sequence[int]],
        transitions: Sequence[Sequence[int]] | None = None,
        device: torch.device | str = "cpu",
    ) -> Self:
        longest = max(map(len, sentences))
        previous = [[START, *each] + [PAD] * (longest - len(each)) for each in sentences]
        targets = [[*each, END] + [PAD] * (longest - len(each)) for each in sentences]
        return cls(
            sentences,
            torch.tensor(previous, device=device),
            torch.tensor(targets, device=device),
            transitions,
        )

    def tokens(self) -> list[tuple[int, ...]]:
        """The targets without padding."""
        return [(*each, END) for each in self.sentences]
