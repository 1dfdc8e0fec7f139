"""A second loss, used only in training, which draws a word's attention to a candidate that shows it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...transfers import send
from .attention import Shares


class Grounding(nn.Module):
    """Learns which words go with a candidate, and teaches that to the attention.

    With eq. 9 alone, the LSTM may gather what it needs at any step and keep it, so a word's attention
    need say nothing about that word. Worse, an article that attends another object merges that object
    away before it has been named.

    Here each word comes, with even odds, from one of its step's clusters and merges, or from a source that
    is the same in all videos. That source ends up with the words that show nowhere, and stands for the
    whole-video candidate, which no merge removes.
    """

    def __init__(self, width: int, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Linear(width, vocabulary)
        self.anywhere = nn.Parameter(torch.randn(1, width))

    def forward(self, values: Tensor, steps: Sequence[Shares], targets: Sequence[int]) -> Tensor:
        """The mean over the targets of -log p(target), plus the cross-entropy from its source to eq. 4.

        values: (candidates, width). targets: those of all the steps, end to end. Sources choose among the
        batch's own words: for every candidate, the whole vocabulary would cost as much as the decoder.
        """
        rows, log_weights = (
            torch.cat([each.rows for each in steps]),
            torch.cat([each.log_weights for each in steps]),
        )
        counts, (words, place) = (
            np.concatenate([each.counts for each in steps]),
            np.unique(targets, return_inverse=True),
        )
        target = np.repeat(np.arange(len(counts)), counts)
        slot = np.arange(len(target)) - (counts.cumsum() - counts)[target]
        odds = np.where(slot == 0, 1, counts[target] - 1) * (1 + (counts[target] > 1))
        target, slot, place, odds = send(np.stack([target, slot, place[target], odds]), values.device)

        present, sources = send(words, values.device), torch.cat([values, self.anywhere])
        logits = F.linear(sources, self.words.weight[present], self.words.bias[present]).to(values.dtype)
        joint = (
            logits.log_softmax(1)[rows.masked_fill(slot == 0, len(values)), place]
            - odds.to(values.dtype).log()
        )
        padded = joint.new_full((len(targets), counts.max()), -torch.inf).index_put((target, slot), joint)
        likelihood = padded.logsumexp(1)
        posterior = (joint - likelihood[target]).detach().exp()
        return -(likelihood.sum() + (posterior * log_weights).sum()) / len(targets)
