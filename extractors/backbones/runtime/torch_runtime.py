"""Running a network in PyTorch, on the CPU or a GPU."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import onednn, winograd
from .graph import MAIN, Conv, Dense, Graph, MaxPool, MeanPool, Step, output_shape

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

# In positions. A batch of larger maps overflows the CPU's cache, and their layers have few weights to share.
_LARGE_MAP = 32 * 32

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
        self._device, self._exact = device, precision == "fp32"
        delicate = graph.delicate if precision == "bf16" else 0
        self._input_dtype = torch.float32 if delicate else DTYPES[precision]
        self._body_length = len(graph.body)
        # These must not refer to the steps, which would keep a second copy of the weights alive.
        self._operations: list[tuple[str, Operation]] = []
        self._singly = 0  # how many of the first operations take the inputs one at a time
        shapes = {MAIN: shape}
        for position, step in enumerate((*graph.body, *graph.head)):
            usual = shapes[step.source]
            shapes[step.target] = output_shape(step, usual)
            if device.type == "cpu" and math.prod(usual[2:]) > _LARGE_MAP:
                self._singly, usual = len(self._operations) + 1, (1, *usual[1:])
            operation = self._compile(
                step, usual, torch.float32 if position < delicate else DTYPES[precision]
            )
            if position + 1 == delicate:
                operation = _then_convert(operation, DTYPES[precision])
            self._operations.append((step.target, operation))

    def features(self, inputs: Tensor) -> Tensor:
        return self._run(self._operations, inputs)

    def maps(self, inputs: Tensor) -> Tensor:
        return self._run(self._operations[: self._body_length], inputs)

    def trace(self, inputs: Tensor) -> Iterator[Tensor]:
        """The output of each step of the body, which the next may overwrite."""
        slots = {MAIN: channels_last(inputs.to(self._input_dtype))}
        for operation in self._operations[: self._body_length]:
            yield _apply([operation], slots)[operation[0]]

    def _run(self, operations: list[tuple[str, Operation]], inputs: Tensor) -> Tensor:
        slots = {MAIN: channels_last(inputs.to(self._input_dtype))}
        if self._singly and len(inputs) > 1:
            parts = [_apply(operations[: self._singly], {MAIN: one}) for one in slots[MAIN].split(1)]
            slots = {name: channels_last(torch.cat([part[name] for part in parts])) for name in parts[0]}
            operations = operations[self._singly :]
        return _apply(operations, slots)[MAIN]

    def _compile(self, step: Step, shape: tuple[int, ...], dtype: torch.dtype) -> Operation:
        if isinstance(step, Conv):
            convolve, source, add = self._convolution(step, shape, dtype), step.source, step.add
            return lambda slots: convolve(slots[source], None if add is None else slots[add])
        if isinstance(step, MaxPool):
            pool = functional.max_pool2d if len(step.kernel) == 2 else functional.max_pool3d
            return lambda slots: pool(slots[MAIN], step.kernel, step.stride, step.padding)
        if isinstance(step, MeanPool):
            return lambda slots: slots[MAIN].mean(tuple(range(2, len(shape))), dtype=torch.float32)
        assert isinstance(step, Dense)
        weight, bias = step.weight.to(self._device, dtype), step.bias.to(self._device, dtype)
        return lambda slots: functional.linear(slots[MAIN].flatten(1), weight, bias).relu_()

    def _convolution(
        self, step: Conv, shape: tuple[int, ...], dtype: torch.dtype
    ) -> Callable[[Tensor, Tensor | None], Tensor]:
        fused = self._device.type == "cpu" and onednn.available(dtype)
        if fused and self._exact and winograd.pays_off(step, shape):
            return winograd.WinogradConv(step, shape)
        weight, bias = channels_last(step.weight.to(self._device, dtype)), step.bias.to(self._device, dtype)
        if fused:
            return onednn.FusedConv(weight, bias, shape, relu=step.relu, stride=step.stride)
        return partial(_plain_conv, weight, bias, step.strides, step.padding, step.relu)


def _then_convert(operation: Operation, dtype: torch.dtype) -> Operation:
    return lambda slots: operation(slots).to(dtype)


def _apply(operations: list[tuple[str, Operation]], slots: Slots) -> Slots:
    for target, operation in operations:
        slots[target] = operation(slots)
    return slots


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
        on_x86_in_float32 = device.type == "cpu" and precision == "fp32" and onednn.available(self._dtype)
        for layer in module.modules():
            # Autocast would convert these at every call. Subclasses may compute with their weights first.
            if type(layer) in (nn.Linear, nn.Conv2d, nn.Conv3d):
                weight: Any = layer.weight
                converted = weight.data.to(self._dtype)
                weight.data = converted if weight.ndim == 2 else channels_last(converted)
            if type(layer) is nn.Conv3d and on_x86_in_float32:
                onednn.take_over(layer)

    def features(self, inputs: Tensor) -> Tensor:
        return self._run(self._module, inputs)

    def maps(self, inputs: Tensor) -> Tensor:
        return self._run(self._module.maps, inputs)

    def _run(self, forward: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        if self._dtype == torch.float32:
            return forward(inputs)
        with torch.autocast(self._device.type, self._dtype):
            return forward(inputs)
