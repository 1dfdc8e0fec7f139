"""Features of any offset and scale, brought to mean 0 and variance 1."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn


class Standardizer(nn.Module):
    """The identity, until it is fitted."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, batches: Iterable[Tensor], widths: Sequence[int]) -> None:
        """batches: each (..., width). widths: those of the features that were concatenated.

        Each channel is centred, but a feature's channels share one scale: a channel that hardly
        fires in training would otherwise be huge in the first video where it does.
        """
        count, mean, squares = 0, torch.zeros(sum(widths)).double(), torch.zeros(sum(widths)).double()
        for batch in batches:  # Chan's update, which survives a large offset
            rows = batch.flatten(0, -2).cpu().double()
            shift, total = rows.mean(0) - mean, count + len(rows)
            squares += rows.var(0, correction=0) * len(rows) + shift**2 * count * len(rows) / total
            count, mean = total, mean + shift * len(rows) / total
        spread = torch.cat(
            [(part.mean() / count).sqrt().expand(len(part)) for part in squares.split(list(widths))]
        )
        self.mean.copy_(mean)
        self.scale.copy_(torch.where(spread > 1e-30, 1 / spread, 1.0))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale
