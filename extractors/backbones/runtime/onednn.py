"""oneDNN's fused convolution, reached through the operators that `torch.compile` emits."""

import platform
from typing import Any

import torch
from torch import Tensor, nn

_operators: Any = torch.ops.mkldnn


def available(dtype: torch.dtype) -> bool:
    """The operators are private and made for x86, so we look before we use them."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return False
    names = ("_reorder_convolution_weight", "_convolution_pointwise", "_convolution_pointwise_")
    if not all(hasattr(_operators, name) for name in names):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and _operators._is_mkldnn_bf16_supported())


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
