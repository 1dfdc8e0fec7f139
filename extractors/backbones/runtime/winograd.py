"""3x3 convolution with a quarter of the multiplications: Winograd's F(4x4, 3x3) (Lavin and Gray, CVPR 2016).

Each 6x6 tile of the input gives a 4x4 tile of the output: Y = A'[(G g G') * (B' d B)]A, summed over
the input channels. That sum is 36 matrix products, run as one grouped convolution. A clip's frames are
transformed one by one, and its temporal taps stay a plain convolution.

oneDNN has none for x86. The transforms amplify rounding about a hundredfold, so this is for float32 only.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .graph import Conv
from .onednn import FusedConv

_KERNEL = torch.tensor([[6.0, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24

# Tiles at a time: enough to pay for reading the weights, few enough to stay in the processor's cache.
_TILES = 112


def pays_off(step: Conv, shape: tuple[int, ...]) -> bool:
    """With few channels the transforms cost more than they save; with few tiles, the larger weights do.

    The batch is left out of this, so that it cannot change the arithmetic.
    """
    tiles = math.prod(shape[2:-2]) * _tiles(shape)
    return step.weight.shape[-2:] == (3, 3) and step.stride == 1 and shape[1] >= 64 and tiles >= 16


class WinogradConv:
    """Called like `FusedConv`, on float32 (batch, channels, [frames,] height, width)."""

    def __init__(self, step: Conv, shape: tuple[int, ...]) -> None:
        from . import winograd_tiles  # here, so that other precisions never import Numba

        self._transforms = winograd_tiles
        outputs, inputs = step.weight.shape[:2]
        kernels = step.weight.reshape(outputs, inputs, -1, 9).transpose(1, 2).reshape(-1, 9)
        weight = (torch.kron(_KERNEL, _KERNEL) @ kernels.T).view(36 * outputs, -1, 1, inputs).movedim(-1, 1)
        usual = (shape[0], 36 * inputs, math.prod(shape[2:-2]), _tiles_at_a_time(shape))
        self._products = FusedConv(weight, None, usual, relu=False, groups=36)
        self._bias, self._relu = step.bias.contiguous().numpy(), step.relu

    def __call__(self, inputs: Tensor, add: Tensor | None = None) -> Tensor:
        batch, channels, *sizes = inputs.shape
        images = inputs.movedim(1, -1).reshape(-1, *sizes[-2:], channels).contiguous()
        output = inputs.new_empty(batch, *sizes, len(self._bias)) if add is None else add.movedim(1, -1)
        results = output.view(len(images), *sizes[-2:], -1).numpy()
        tiles, step = _tiles(inputs.shape), _tiles_at_a_time(inputs.shape)
        for first in range(0, tiles, step):
            count = min(step, tiles - first)
            spectra = inputs.new_empty(len(images), count, 6, 6, channels)
            self._transforms.to_spectra(images.numpy(), first, spectra.numpy())
            products = self._products(spectra.view(batch, -1, count, 36 * channels).movedim(-1, 1))
            products = products.movedim(1, -1).reshape(len(images), count, 6, 6, -1).contiguous().numpy()
            self._transforms.from_spectra(products, first, self._bias, add is not None, self._relu, results)
        return output.movedim(-1, 1)


def _tiles(shape: Sequence[int]) -> int:
    """In one image."""
    return math.ceil(shape[-2] / 4) * math.ceil(shape[-1] / 4)


def _tiles_at_a_time(shape: Sequence[int]) -> int:
    """Of each image, in about equal shares."""
    images = shape[0] * math.prod(shape[2:-2])
    return math.ceil(_tiles(shape) / max(1, round(images * _tiles(shape) / _TILES)))
