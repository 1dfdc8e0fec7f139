"""Features of any offset and scale, brought to mean 0 and variance 1."""

from collections.abc import Iterable, Sequence

import numpy as np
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
        count, (origin, sums, squares) = 0, np.zeros((3, sum(widths)))
        for batch in batches:
            rows = batch.flatten(0, -2).cpu().numpy().astype(np.float64)
            origin = origin if count else rows.mean(0)  # or a large offset would drown the squares
            rows -= origin
            count += len(rows)
            sums += rows.sum(0)
            squares += np.einsum("ij,ij->j", rows, rows)
        variances = torch.from_numpy(squares / count - (sums / count) ** 2).clamp(min=0)
        spread = torch.cat([part.mean().sqrt().expand(len(part)) for part in variances.split(list(widths))])
        self.mean.copy_(torch.from_numpy(origin + sums / count))
        self.scale.copy_(torch.where(spread > 1e-30, 1 / spread, 1.0))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale
