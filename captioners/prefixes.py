"""The distinct beginnings of a batch's captions, so that a decoder computes each once.

Captions of one video often start alike, and a decoder's state depends only on the video and the words so
far. Captions that share a prefix also share its dropout, which leaves the expected gradient as it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from .transfers import send


@dataclass(frozen=True)
class Prefixes:
    """Ordered by length. Each step of a caption reads one prefix."""

    video: Tensor  # (prefixes,)
    word: Tensor  # (prefixes,): the last one, or the start token
    length: Tensor  # (prefixes,), in words
    parent: Tensor  # (prefixes,): the prefix that is a word shorter, or -1
    counts: list[int]  # of the prefixes of each length
    caption_count: int
    of_step: Tensor  # (steps,), caption after caption: the prefix that each reads
    targets: Tensor  # (steps,): the token that follows it
    captions: Tensor  # (steps,): whose step it is

    @classmethod
    def of(
        cls, targets: Sequence[Sequence[int]], videos: Sequence[int], start: int, device: torch.device
    ) -> Self:
        """`targets` are the tokens that each caption predicts: its words, and the end if it has one."""
        found: dict[tuple[int, int, int, int], int] = {}
        paths, counts = [[-1] for _ in targets], []
        for length in range(max(map(len, targets))):
            shorter = len(found)
            for video, words, path in zip(videos, targets, paths, strict=True):
                if length < len(words):
                    key = video, words[length - 1] if length else start, length, path[-1]
                    path.append(found.setdefault(key, len(found)))
            counts.append(len(found) - shorter)
        steps = [
            (prefix, target, caption)
            for caption, (words, path) in enumerate(zip(targets, paths, strict=True))
            for prefix, target in zip(path[1:], words, strict=True)
        ]
        video, word, length, parent = send(list(found), device).T.contiguous()
        return cls(video, word, length, parent, counts, len(targets), *send(steps, device).T.contiguous())

    def windows(self, size: int) -> Tensor:
        """(prefixes, size): each prefix after its ancestors, and -1 for those before the start."""
        taps = [torch.arange(len(self.parent), device=self.parent.device)]
        for _ in range(size - 1):
            taps.append(torch.where(taps[-1] < 0, -1, self.parent[taps[-1]]))
        return torch.stack(taps[::-1], 1)

    def parents_by_length(self) -> list[Tensor]:
        """For each length, the parents' places among the prefixes one shorter. For length 0, the videos."""
        counts = send(self.counts, self.parent.device)
        places = self.parent - (counts.cumsum(0) - counts)[self.length - 1]
        return list(torch.where(self.parent < 0, self.video, places).split(self.counts))

    def log_probabilities(self, logits: Tensor) -> Tensor:
        """Of each caption, from logits (prefixes, vocabulary)."""
        scores = logits.float().log_softmax(1).flatten()
        steps = scores.index_select(0, self.of_step * logits.shape[1] + self.targets)
        return steps.new_zeros(self.caption_count).index_add(0, self.captions, steps)
