"""Running a network in PyTorch, on the CPU or a GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import onednn, winograd
from .graph import MAIN, Conv, Dense, Graph, MaxPool, MeanPool, Step, output_shape

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

Slots = dict[str, Tensor]
Operation = Callable[[Slots], Tensor]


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
        self._fused = device.type == "cpu" and onednn.available(self._dtype)
        self._body_length = len(graph.body)
        # These must not refer to the steps, which would keep a second copy of the weights alive.
        self._operations: list[tuple[str, Operation]] = []
        shapes = {MAIN: shape}
        for step in (*graph.body, *graph.head):
            self._operations.append((step.target, self._compile(step, shapes[step.source])))
            shapes[step.target] = output_shape(step, shapes[step.source])

    def features(self, inputs: Tensor) -> Tensor:
        return self._run(self._operations, inputs, None)

    def maps(self, inputs: Tensor, observe: Callable[[Tensor], None] | None = None) -> Tensor:
        """`observe` is shown each step's output, which a later step may overwrite."""
        return self._run(self._operations[: self._body_length], inputs, observe)

    def _run(
        self,
        operations: list[tuple[str, Operation]],
        inputs: Tensor,
        observe: Callable[[Tensor], None] | None,
    ) -> Tensor:
        slots = {MAIN: channels_last(inputs.to(self._dtype))}
        for target, operation in operations:
            slots[target] = operation(slots)
            if observe is not None:
                observe(slots[target])
        return slots[MAIN]

    def _compile(self, step: Step, shape: tuple[int, ...]) -> Operation:
        if isinstance(step, Conv):
            convolve, source, add = self._convolution(step, shape), step.source, step.add
            return lambda slots: convolve(slots[source], None if add is None else slots[add])
        if isinstance(step, MaxPool):
            pool = functional.max_pool2d if len(step.kernel) == 2 else functional.max_pool3d
            return lambda slots: pool(slots[MAIN], step.kernel, step.stride, step.padding)
        if isinstance(step, MeanPool):
            return lambda slots: slots[MAIN].mean(tuple(range(2, len(shape))), dtype=torch.float32)
        assert isinstance(step, Dense)
        weight, bias = self._place(step.weight), self._place(step.bias)
        return lambda slots: functional.linear(slots[MAIN].flatten(1), weight, bias).relu_()

    def _convolution(self, step: Conv, shape: tuple[int, ...]) -> Callable[[Tensor, Tensor | None], Tensor]:
        if self._fused and self._dtype == torch.float32 and winograd.pays_off(step, shape):
            return winograd.WinogradConv(step, shape)
        weight, bias = channels_last(self._place(step.weight)), self._place(step.bias)
        if self._fused:
            return onednn.FusedConv(weight, bias, shape, relu=step.relu, stride=step.stride)
        return partial(_plain_conv, weight, bias, step.strides, step.padding, step.relu)

    def _place(self, tensor: Tensor) -> Tensor:
        return tensor.to(self._device, self._dtype)


def _plain_conv(
    weight: Tensor,
    bias: Tensor,
    strides: list[int],
    padding: list[int],
    relu: bool,
    inputs: Tensor,
    add: Tensor | None,
) -> Tensor:
    convolve = functional.conv2d if weight.ndim == 4 else functional.conv3d
    output = convolve(inputs, weight, bias, strides, padding)
    if add is not None:
        output += add
    return output.relu_() if relu else output


class ModuleRunner:
    """Runs another library's module. Autocast keeps its residual sums and softmaxes in float32."""

    def __init__(self, module: nn.Module, precision: str, device: torch.device) -> None:
        self._module: Any = module.eval().requires_grad_(False).to(device)
        self._device, self._dtype = device, DTYPES[precision]
        for layer in module.modules():
            # Autocast would convert these at every call. Subclasses may compute with their weights first.
            if type(layer) in (nn.Linear, nn.Conv2d, nn.Conv3d):
                weight: Any = layer.weight
                converted = weight.data.to(self._dtype)
                weight.data = converted if weight.ndim == 2 else channels_last(converted)

    def features(self, inputs: Tensor) -> Tensor:
        return self._run(self._module, inputs)

    def maps(self, inputs: Tensor) -> Tensor:
        return self._run(self._module.maps, inputs)

    def _run(self, forward: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        if self._dtype == torch.float32:
            return forward(inputs)
        with torch.autocast(self._device.type, self._dtype):
            return forward(inputs)
