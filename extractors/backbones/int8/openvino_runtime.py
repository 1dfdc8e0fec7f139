"""Running a network's convolutions in int8, in OpenVINO. What follows the last map stays in float32."""

import contextlib
import functools
import importlib
import sys
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ..runtime.graph import MAIN, Conv, Graph, MaxPool, output_shape
from ..runtime.torch_runtime import GraphRunner
from ..spec import Preprocessing
from .quantising import Activity, Quantised, quantise


def import_openvino() -> Any:
    """The only way in: a plain `import openvino` reports itself to Google Analytics.

    With its telemetry package made unimportable, OpenVINO takes its own stub instead. The user's
    consent file is neither read nor written.
    """
    if "openvino" in sys.modules:
        return importlib.import_module("openvino")
    name = "openvino_telemetry"
    modules: dict[str, Any] = sys.modules
    before, modules[name] = modules.get(name), None
    try:
        return importlib.import_module("openvino")
    finally:
        del modules[name]
        if before is not None:
            modules[name] = before


@functools.cache
def _core() -> Any:
    """One for the whole process.

    Each gives its thread a new stack for signals. If two are freed in the order that they were made, the
    thread is left with a freed stack, and the next signal, such as Ctrl-C, crashes the process.
    """
    core = import_openvino().Core()
    # Snippets would take the residual sums out of the convolutions. The switch is undocumented.
    with contextlib.suppress(RuntimeError):
        core.set_property("CPU", {"SNIPPETS_MODE": "DISABLE"})
    return core


class Int8Runner:
    """Takes what `GraphRunner` takes. The ranges are fixed, and inputs go through one at a time."""

    def __init__(
        self,
        graph: Graph,
        activities: list[Activity],
        preprocessing: Preprocessing,
        shape: tuple[int, ...],
        threads: int,
        careful: bool = True,
    ) -> None:
        openvino = import_openvino()
        careful &= bool(graph.delicate)
        body = [_on_pixels(graph.body[0], preprocessing), *graph.body[1:]] if careful else graph.body
        quantised = quantise(body, activities, careful)
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": 1,
            "ENABLE_CPU_PINNING": False,  # every worker would pin itself to the first core
            "INFERENCE_PRECISION_HINT": "f32",
        }
        model = _model(openvino, quantised, preprocessing, shape, careful)
        self._compiled = _core().compile_model(model, "CPU", settings)
        self._request = self._compiled.create_infer_request()
        self._scales = quantised.output_scales
        shapes = {MAIN: shape}
        for step in graph.body:
            shapes[step.target] = output_shape(step, shapes[step.source])
        self._head = GraphRunner(Graph([], graph.head), "fp32", torch.device("cpu"), shapes[MAIN])

    def precisions(self) -> set[str]:
        """Those that its convolutions really run in, such as "u8" or "f32"."""
        layers = (each.get_rt_info() for each in self._compiled.get_runtime_model().get_ops())
        return {
            each["runtimePrecision"].astype(str).lower()
            for each in layers
            if each["layerType"].astype(str) == "Convolution"
        }

    def features(self, inputs: Tensor) -> Tensor:
        return self._head.features(self.maps(inputs))

    def maps(self, inputs: Tensor) -> Tensor:
        maps = [
            torch.from_numpy(self._request.infer(one.numpy(), share_inputs=True)[0])
            for one in inputs.movedim(1, -1).contiguous().split(1)
        ]
        return torch.cat(maps).mul_(self._scales).movedim(-1, 1)


@functools.cache
def has_integer_convolutions() -> bool:
    """On Arm, OpenVINO may take a quantised network and run it in floating point. A small one shows which."""
    steps: list[Any] = [Conv(torch.ones(16, inputs, 3, 3), torch.zeros(16)) for inputs in (3, 16, 16)]
    pixels = Preprocessing(16, (16, 16), "bilinear", (0, 0, 0), (1, 1, 1))
    activities = [Activity(torch.ones(16), torch.ones(16))] * len(steps)
    return (
        not Int8Runner(Graph(steps, []), activities, pixels, (1, 3, 16, 16), 1)
        .precisions()
        .isdisjoint({"u8", "i8"})
    )


def _on_pixels(first: Any, preprocessing: Preprocessing) -> Conv:
    """The first convolution, for pixels less 128 in place of normalised ones. Those need no rounding."""
    weight = first.weight.flatten(2) / torch.tensor(preprocessing.std)[:, None]
    bias = first.bias + weight.sum(2) @ (128 - torch.tensor(preprocessing.mean))
    return replace(first, weight=weight.view(first.weight.shape), bias=bias)


def _model(
    openvino: Any, quantised: Quantised, preprocessing: Preprocessing, shape: tuple[int, ...], on_pixels: bool
) -> Any:
    """OpenVINO turns each convolution between `fake_quantize`s into an integer one. Channels come last."""
    ops = openvino.opset13
    axes = len(shape) - 2
    ones = [1] * axes

    def rounded(node: Any, low: float, high: float) -> Any:
        bounds = [ops.constant(np.float32(bound)) for bound in (low, high, low, high)]
        return ops.fake_quantize(node, *bounds, 256)

    pixels = ops.parameter([1, *shape[2:], 3], np.float32)
    channels_first, first = [0, axes + 1, *range(1, axes + 1)], cast(Any, quantised.steps[0])
    mean, std = np.array(preprocessing.mean), np.array(preprocessing.std)
    if on_pixels:  # padded beforehand, since the padding is the mean pixel and not 128
        margins = np.array([0, *first.conv.padding, 0])
        size = [1, *np.add(shape[2:], 2 * margins[1:-1]), 3]
        # Row by row, so that the inner loop is long enough for vector instructions.
        rows = ops.reshape(ops.pad(pixels, margins, margins, "constant"), [-1, 3 * size[-2]], False)
        scale, shift = (np.tile(each, size[-2]).astype(np.float32) for each in (std, mean - 128))
        levels = rounded(ops.add(ops.multiply(rows, scale), shift), -128, 127)
        slots = {MAIN: ops.transpose(ops.reshape(levels, size, False), channels_first)}
    else:
        extreme = (np.maximum(mean, 255 - mean) / std).max()
        slots = {MAIN: rounded(ops.transpose(pixels, channels_first), -extreme * 128 / 127, extreme)}
    for step in quantised.steps:
        if isinstance(step, MaxPool):
            pool = ops.max_pool(slots[MAIN], step.stride, ones, step.padding, step.padding, step.kernel)
            slots[MAIN] = pool.output(0)
            continue
        conv = step.conv
        integers = ops.convert(ops.constant(conv.weight.contiguous().numpy()), np.float32)
        weight = ops.multiply(integers, step.units.view(-1, 1, *ones).numpy())
        padding = [0] * axes if on_pixels and step is first else conv.padding
        node = ops.convolution(slots[conv.source], weight, conv.strides, padding, padding, ones)
        node = ops.add(node, conv.bias.view(1, -1, *ones).numpy())
        node = node if conv.add is None else ops.add(node, slots[conv.add])
        node = ops.relu(node) if conv.relu else node
        slots[conv.target] = node if step.limit is None else rounded(node, 0, step.limit)
    return openvino.Model([ops.transpose(slots[MAIN], [0, *range(2, axes + 2), 1])], [pixels])
