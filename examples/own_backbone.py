"""A backbone of your own: the mean and the peak of each colour, in each cell of a 4×4 grid.

vidcap-extract videos/ --features own_backbone.py:MyBackbone --cache cache

A network with weights loads them in its constructor, or gets them from --weights MyBackbone=FILE.
"""

import torch
from torch import Tensor, nn

from vidcap.extractors import Preprocessing


class MyBackbone(nn.Module):
    preprocessing = Preprocessing(
        resize=(64, 64), crop=(64, 64), interpolation="bilinear", mean=(128, 128, 128), std=(64, 64, 64)
    )

    def __init__(self) -> None:
        super().__init__()
        self.mean, self.peak = nn.AdaptiveAvgPool2d(4), nn.AdaptiveMaxPool2d(4)

    def forward(self, images: Tensor) -> Tensor:
        """From normalised RGB (batch, 3, 64, 64) to (batch, 96)."""
        return torch.cat([self.mean(images), self.peak(images)], 1).flatten(1)
