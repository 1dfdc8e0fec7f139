"""Running a network's convolutions in int8, in OpenVINO. What follows the last map stays in float32."""

import contextlib
import importlib
import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..runtime.graph import MAIN, Graph, MaxPool, output_shape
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


class Int8Runner:
    """Takes what `GraphRunner` takes. The ranges are fixed, and inputs go through one at a time."""

    def __init__(
        self,
        graph: Graph,
        activities: list[Activity],
        preprocessing: Preprocessing,
        shape: tuple[int, ...],
        threads: int,
    ) -> None:
        openvino = import_openvino()
        quantised = quantise(graph.body, activities)
        core = openvino.Core()
        # Snippets would take the residual sums out of the convolutions. The switch is undocumented.
        with contextlib.suppress(RuntimeError):
            core.set_property("CPU", {"SNIPPETS_MODE": "DISABLE"})
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": 1,
            "ENABLE_CPU_PINNING": False,  # every worker would pin itself to the first core
            "INFERENCE_PRECISION_HINT": "f32",
        }
        model = _model(openvino, quantised, preprocessing, shape)
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        self._scales = quantised.output_scales
        shapes = {MAIN: shape}
        for step in graph.body:
            shapes[step.target] = output_shape(step, shapes[step.source])
        self._head = GraphRunner(Graph([], graph.head), "fp32", torch.device("cpu"), shapes[MAIN])

    def features(self, inputs: Tensor) -> Tensor:
        return self._head.features(self.maps(inputs))

    def maps(self, inputs: Tensor) -> Tensor:
        maps = [
            torch.from_numpy(self._request.infer(one.numpy(), share_inputs=True)[0])
            for one in inputs.movedim(1, -1).contiguous().split(1)
        ]
        return torch.cat(maps).mul_(self._scales).movedim(-1, 1)


def _model(openvino: Any, quantised: Quantised, preprocessing: Preprocessing, shape: tuple[int, ...]) -> Any:
    """OpenVINO turns each convolution between `fake_quantize`s into an integer one. Channels come last."""
    ops = openvino.opset13
    axes = len(shape) - 2
    ones = [1] * axes

    def rounded(node: Any, low: float, high: float) -> Any:
        bounds = [ops.constant(np.float32(bound)) for bound in (low, high, low, high)]
        return ops.fake_quantize(node, *bounds, 256)

    pixels = ops.parameter([1, *shape[2:], 3], np.float32)
    channels = zip(preprocessing.mean, preprocessing.std, strict=True)
    extreme = max(max(mean, 255 - mean) / std for mean, std in channels)
    channels_first = ops.transpose(pixels, [0, axes + 1, *range(1, axes + 1)])
    slots = {MAIN: rounded(channels_first, -extreme * 128 / 127, extreme)}
    for step in quantised.steps:
        if isinstance(step, MaxPool):
            pool = ops.max_pool(slots[MAIN], step.stride, ones, step.padding, step.padding, step.kernel)
            slots[MAIN] = pool.output(0)
            continue
        conv = step.conv
        integers = ops.convert(ops.constant(conv.weight.contiguous().numpy()), np.float32)
        weight = ops.multiply(integers, step.units.view(-1, 1, *ones).numpy())
        node = ops.convolution(slots[conv.source], weight, conv.strides, conv.padding, conv.padding, ones)
        node = ops.add(node, conv.bias.view(1, -1, *ones).numpy())
        node = node if conv.add is None else ops.add(node, slots[conv.add])
        node = ops.relu(node) if conv.relu else node
        slots[conv.target] = node if step.limit is None else rounded(node, 0, step.limit)
    return openvino.Model([ops.transpose(slots[MAIN], [0, *range(2, axes + 2), 1])], [pixels])
