"""3x3 convolution with a quarter of the multiplications: Winograd's F(4x4, 3x3) (Lavin and Gray, CVPR 2016).

Each 6x6 tile of the input gives a 4x4 tile of the output: Y = A'[(G g G') * (B' d B)]A, summed over
the input channels. That sum is 36 matrix products, run as one grouped convolution. A clip's frames are
transformed one by one, and its temporal taps stay a plain convolution.

oneDNN has none for x86. The transforms amplify rounding about a hundredfold, so this is for float32 only.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .graph import Conv
from .onednn import FusedConv

_INPUT = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = torch.tensor([[6.0, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])

# Tiles at a time: enough to pay for reading the weights, few enough to stay in the processor's cache.
_TILES = 112


def pays_off(step: Conv, shape: tuple[int, ...]) -> bool:
    """With few channels the transforms cost more than they save; with few tiles, the larger weights do.

    The batch is left out of this, so that it cannot change the arithmetic.
    """
    tiles = math.prod(shape[2:-2]) * math.ceil(shape[-2] / 4) * math.ceil(shape[-1] / 4)
    return step.weight.shape[-2:] == (3, 3) and step.stride == 1 and shape[1] >= 64 and tiles >= 16


class WinogradConv:
    """Called like `FusedConv`, on float32 (batch, channels, [frames,] height, width)."""

    def __init__(self, step: Conv, shape: tuple[int, ...]) -> None:
        outputs, inputs = step.weight.shape[:2]
        weight = torch.kron(_KERNEL, _KERNEL) @ step.weight.reshape(-1, 9).T
        frames, columns = math.prod(shape[2:-2]), math.ceil(shape[-1] / 4)
        rows = min(math.ceil(shape[-2] / 4), _rows_at_a_time(shape[0] * frames * columns))
        self._products = FusedConv(
            weight.view(36 * outputs, inputs, -1, 1),
            None,
            (shape[0], 36 * inputs, frames, rows * columns),
            relu=False,
            groups=36,
        )
        self._bias, self._relu = step.bias, step.relu

    def __call__(self, inputs: Tensor, add: Tensor | None = None) -> Tensor:
        batch, channels, *_, height, width = inputs.shape
        rows, columns = math.ceil(height / 4), math.ceil(width / 4)
        images = inputs.movedim(1, -1).reshape(-1, height, width, channels)
        padded = functional.pad(images, (0, 0, 1, 4 * columns + 1 - width, 1, 4 * rows + 1 - height))
        tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4)  # (images, rows, columns, channels, 6, 6)
        output = images.new_empty(len(images), rows, 4, columns, 4, len(self._bias))
        count = _rows_at_a_time(len(images) * columns)
        for source, target in zip(tiles.split(count, 1), output.split(count, 1), strict=True):
            torch.add(self._convolve(source, batch), self._bias, out=target)
        output = output.view(batch, *inputs.shape[2:-2], 4 * rows, 4 * columns, -1)
        output = output[..., :height, :width, :].contiguous().movedim(-1, 1)
        if add is not None:
            output += add
        return output.relu_() if self._relu else output

    def _convolve(self, tiles: Tensor, batch: int) -> Tensor:
        """(images, rows, columns, channels, 6, 6) to (images, rows, 4, columns, 4, output channels)."""
        images, rows, columns, channels = tiles.shape[:4]
        count = images * rows * columns
        # With a tile's positions outermost, each transform is a few long matrix products.
        spectra = _INPUT @ (_INPUT @ tiles.permute(4, 5, 0, 1, 2, 3).reshape(6, -1)).view(6, 6, -1)
        grouped = (
            spectra.view(36, count, channels)
            .transpose(0, 1)
            .reshape(batch, images // batch, -1, 36 * channels)
        )
        products = self._products(grouped.movedim(-1, 1)).movedim(1, -1).reshape(count, 36, -1)
        result = _OUTPUT @ (_OUTPUT @ products.transpose(0, 1).reshape(6, -1)).view(4, 6, -1)
        return result.view(4, 4, images, rows, columns, -1).permute(2, 3, 0, 4, 1, 5)


def _rows_at_a_time(tiles_in_a_row: int) -> int:
    return math.ceil(_TILES / tiles_in_a_row)
