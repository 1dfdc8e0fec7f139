"""Captions as token ids, and their order in an epoch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...parsing.tokenizers import SpecialTokens, Tokenizer
from ...parsing.tokens import words
from ..batches import CaptionBatch
from ..loader import chunks
from ..transfers import send


@dataclass(frozen=True)
class Examples:
    """The captions of one split, those of a video side by side."""

    ids: list[str]
    video: NDArray[np.int64]  # (captions,), rising indices into `ids`
    sentences: list[list[int]]
    transitions: list[Sequence[int]] | None

    @classmethod
    def of(
        cls,
        captions: Mapping[str, Sequence[str]],
        tokenizer: Tokenizer,
        transitions: Mapping[tuple[str, ...], Sequence[int]] | None = None,
    ) -> Self:
        texts = [text for each in captions.values() for text in each]
        return cls(
            list(captions),
            np.array([index for index, each in enumerate(captions.values()) for _ in each], np.int64),
            list(map(tokenizer.encode, texts)),
            None if transitions is None else [transitions[tuple(words(text))] for text in texts],
        )

    def __len__(self) -> int:
        return len(self.sentences)

    def take(
        self, chosen: NDArray[np.int64], tokens: SpecialTokens, device: torch.device
    ) -> tuple[list[str], CaptionBatch, Tensor]:
        """The distinct videos of the chosen captions, the captions, and the video of each among those."""
        video_index = np.unique(self.video[chosen], return_inverse=True)[1]
        transitions = self.transitions and [self.transitions[each] for each in chosen]
        captions = CaptionBatch.of(
            [self.sentences[each] for each in chosen],
            transitions,
            device,
            tokens=tokens,
            videos=video_index.tolist(),
        )
        return self.videos_of(chosen), captions, send(video_index, device)

    def videos_of(self, chosen: NDArray[np.int64]) -> list[str]:
        return [self.ids[each] for each in np.unique(self.video[chosen])]

    def in_order(self, batch_size: int) -> Iterator[NDArray[np.int64]]:
        return (
            np.arange(start, min(start + batch_size, len(self))) for start in range(0, len(self), batch_size)
        )

    def shuffled(
        self, batch_size: int, per_video: int, random: np.random.Generator
    ) -> list[NDArray[np.int64]]:
        """Every caption once, in batches of even size, made of runs of `per_video` captions of a video."""
        by_video = np.lexsort((random.random(len(self)), self.video))
        rank = np.arange(len(self)) - np.searchsorted(self.video, self.video)
        run = np.cumsum(rank % per_video == 0) - 1
        order = by_video[np.argsort(random.permutation(run[-1] + 1)[run], kind="stable")]
        return np.array_split(order, math.ceil(len(self) / batch_size))

    def by_video(
        self, videos_per_batch: int, per_video: int | None = None, random: np.random.Generator | None = None
    ) -> list[NDArray[np.int64]]:
        """Every video once: in order with all its captions, or at `random` with at most `per_video`."""
        videos = np.split(np.arange(len(self)), np.flatnonzero(np.diff(self.video)) + 1)
        if random:
            videos = [
                random.permutation(videos[each])[:per_video] for each in random.permutation(len(videos))
            ]
        return [np.concatenate(some) for some in chunks(videos, videos_per_batch)]
