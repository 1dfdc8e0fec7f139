"""oneDNN's fused convolution, reached through the operators that `torch.compile` emits."""

import platform
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_operators: Any = torch.ops.mkldnn


@cache
def available(dtype: torch.dtype) -> bool:
    """The operators are private and made for x86, so we try them before we use them."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return False
    try:
        known = dtype == torch.float32 or (dtype == torch.bfloat16 and _operators._is_mkldnn_bf16_supported())
        return known and _agrees_with_plain_convolution(dtype)
    except Exception:  # a release of torch can remove or change them in any way
        return False


def _agrees_with_plain_convolution(dtype: torch.dtype) -> bool:
    """On whole numbers so small that every precision is exact."""
    clips = (torch.arange(108.0) % 5 - 2).view(2, 3, 3, 3, 2).movedim(-1, 1)  # which serve as weights too
    bias = torch.tensor([1.0, -1.0])
    plain = functional.conv3d(clips, clips, bias, stride=2, padding=1)
    unfused = torch.mkldnn_convolution(clips, clips, bias, (1, 1, 1), (2, 2, 2), (1, 1, 1), 1)
    clips = clips.to(dtype)
    fused = FusedConv(clips, bias.to(dtype), clips.shape, relu=True, stride=2)
    found = torch.stack([unfused, fused(clips), fused(clips, plain.to(dtype, copy=True))])
    return found.equal(torch.stack([plain, plain.relu(), (2 * plain).relu()]))


def take_over(layer: nn.Conv3d) -> None:
    """For a single clip torch picks its own 3D convolution, which takes about twice as long."""
    if layer.padding_mode == "zeros" and not isinstance(layer.padding, str):
        rest = (layer.weight, layer.bias, layer.padding, layer.stride, layer.dilation, layer.groups)
        layer.forward = lambda input: torch.mkldnn_convolution(input, *rest)


class FusedConv:
    """Weights laid out once, not at every call, with the sum and the ReLU done inside the convolution."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        shape: tuple[int, ...],
        *,
        relu: bool,
        stride: int = 1,
        groups: int = 1,
    ) -> None:
        """`shape` is the usual input's. Others work too. The padding is half the kernel."""
        kernel = weight.shape[2:]
        self._geometry = ([size // 2 for size in kernel], [stride] * len(kernel), [1] * len(kernel), groups)
        self._weight = _operators._reorder_convolution_weight(weight, *self._geometry, list(shape))
        self._bias, self._relu = bias, relu

    def __call__(self, inputs: Tensor, add: Tensor | None = None) -> Tensor:
        """The result overwrites `add`."""
        arguments = (inputs, self._weight, self._bias, *self._geometry)
        if add is None:
            return _operators._convolution_pointwise(*arguments, "relu" if self._relu else "none", [], None)
        activation = "relu" if self._relu else None
        return _operators._convolution_pointwise_.binary(add, *arguments, "add", 1.0, activation, [], None)
