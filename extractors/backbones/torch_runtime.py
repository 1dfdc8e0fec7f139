"""Running a network in PyTorch, on the CPU or a GPU."""

import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .graph import MAIN, Conv, Dense, Graph, MaxPool, MeanPool, Step

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

Slots = dict[str, Tensor]
Operation = Callable[[Slots], None]

_onednn: Any = torch.ops.mkldnn


def channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(
        memory_format=torch.channels_last if tensor.ndim == 4 else torch.channels_last_3d
    )


class GraphRunner:
    """Runs a `Graph`. Inputs are normalised float32, (batch, 3, [frames,] height, width)."""

    def __init__(self, graph: Graph, precision: str, device: torch.device, shape: tuple[int, ...]) -> None:
        """`shape` is the usual input's: oneDNN lays the weights out for it."""
        self._dtype = DTYPES[precision]
        self._device = device
        self._fused = device.type == "cpu" and _can_fuse(self._dtype)
        shapes = {MAIN: shape}
        self._body = [self._compile(step, shapes) for step in graph.body]
        self._head = [self._compile(step, shapes) for step in graph.head]

    def features(self, inputs: Tensor) -> Tensor:
        return self._run(self._body + self._head, inputs)

    def maps(self, inputs: Tensor) -> Tensor:
        return self._run(self._body, inputs)

    def _run(self, operations: list[Operation], inputs: Tensor) -> Tensor:
        slots = {MAIN: channels_last(inputs.to(self._dtype))}
        for operation in operations:
            operation(slots)
        return slots[MAIN]

    def _compile(self, step: Step, shapes: dict[str, tuple[int, ...]]) -> Operation:
        """Also brings `shapes`, those of the slots, up to date."""
        if isinstance(step, Conv):
            shape = shapes[step.source]
            sizes = ((size - 1) // step.stride + 1 for size in shape[2:])
            shapes[step.target] = (shape[0], len(step.bias), *sizes)
            weight, bias = channels_last(self._place(step.weight)), self._place(step.bias)
            return _fused_conv(step, weight, bias, shape) if self._fused else _plain_conv(step, weight, bias)
        if isinstance(step, MaxPool):
            axes = zip(shapes[MAIN][2:], step.kernel, step.stride, step.padding, strict=True)
            sizes = ((size + 2 * padding - kernel) // stride + 1 for size, kernel, stride, padding in axes)
            shapes[MAIN] = (*shapes[MAIN][:2], *sizes)
            pool = functional.max_pool2d if len(step.kernel) == 2 else functional.max_pool3d
            return _on_main(lambda x: pool(x, step.kernel, step.stride, step.padding))
        if isinstance(step, MeanPool):
            return _on_main(lambda x: x.mean(tuple(range(2, x.ndim)), dtype=torch.float32))
        assert isinstance(step, Dense)
        weight, bias = self._place(step.weight), self._place(step.bias)
        return _on_main(lambda x: functional.linear(x.flatten(1), weight, bias).relu_())

    def _place(self, tensor: Tensor) -> Tensor:
        return tensor.to(self._device, self._dtype)


class ModuleRunner:
    """Runs another library's module. Autocast keeps its norms and softmaxes in float32."""

    def __init__(self, module: nn.Module, precision: str, device: torch.device) -> None:
        self._module: Any = module.eval().requires_grad_(False).to(device)
        self._autocast = torch.autocast(device.type, DTYPES[precision]) if precision != "fp32" else None

    def features(self, inputs: Tensor) -> Tensor:
        return self._run(self._module, inputs)

    def maps(self, inputs: Tensor) -> Tensor:
        return self._run(self._module.maps, inputs)

    def _run(self, forward: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        if self._autocast is None:
            return forward(inputs)
        with self._autocast:
            return forward(inputs)


def _on_main(function: Callable[[Tensor], Tensor]) -> Operation:
    def operation(slots: Slots) -> None:
        slots[MAIN] = function(slots[MAIN])

    return operation


def _can_fuse(dtype: torch.dtype) -> bool:
    """These operators are the ones that torch.compile emits. They are private, so we look before we use them."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return False
    names = ("_reorder_convolution_weight", "_convolution_pointwise", "_convolution_pointwise_")
    if not all(hasattr(_onednn, name) for name in names):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and _onednn._is_mkldnn_bf16_supported())


def _plain_conv(step: Conv, weight: Tensor, bias: Tensor) -> Operation:
    convolve = functional.conv2d if weight.ndim == 4 else functional.conv3d
    source, target, add, relu = step.source, step.target, step.add, step.relu
    strides, padding = step.strides, step.padding

    def operation(slots: Slots) -> None:
        output = convolve(slots[source], weight, bias, strides, padding)
        if add is not None:
            output += slots[add]
        slots[target] = output.relu_() if relu else output

    return operation


def _fused_conv(step: Conv, weight: Tensor, bias: Tensor, shape: tuple[int, ...]) -> Operation:
    """oneDNN's convolution, with the weights laid out once, not at every call, and the sum and ReLU inside."""
    # The operation must not refer to `step`, which would keep a second copy of the weights alive.
    source, target, add, relu = step.source, step.target, step.add, step.relu
    geometry = (step.padding, step.strides, [1] * len(step.strides), 1)
    packed = _onednn._reorder_convolution_weight(weight, *geometry, list(shape))

    def operation(slots: Slots) -> None:
        if add is None:
            slots[target] = _onednn._convolution_pointwise(
                slots[source], packed, bias, *geometry, "relu" if relu else "none", [], None
            )
        else:
            slots[target] = _onednn._convolution_pointwise_.binary(
                slots[add],
                slots[source],
                packed,
                bias,
                *geometry,
                "add",
                1.0,
                "relu" if relu else None,
                [],
                None,
            )

    return operation
