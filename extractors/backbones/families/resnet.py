"""ResNet (He et al., CVPR 2016) as torchvision and timm store it, with the stride on the 3x3 convolution."""

from dataclasses import replace

import torch

from ..runtime.graph import MAIN, Built, Conv, Graph, MaxPool, MeanPool, Step
from ..spec import BackboneSpec
from .checkpoint import Checkpoint

_BLOCKS = {
    "resnet18": (2, 2, 2, 2),
    "resnet50": (3, 4, 6, 3),
    "resnet101": (3, 4, 23, 3),
    "resnet152": (3, 8, 36, 3),
}
_EPSILON = 1e-5
# The stem and the first bottleneck. In ResNet-50's weights they carry faint detail on large constant
# levels, and rounding there is most of bfloat16's error: enough to take dark frames under a cosine of 0.995.
_DELICATE_STEPS = 6


def build(spec: BackboneSpec, checkpoint: Checkpoint) -> Built:
    assert spec.preprocessing is not None
    body: list[Step] = [_folded(checkpoint, "conv1", "bn1", 3, 64, 7, 2), MaxPool((3, 3), (2, 2), (1, 1))]
    channels = 64
    for stage, count in enumerate(_BLOCKS[spec.architecture]):
        inner = 64 << stage
        for block in range(count):
            stride = 2 if stage > 0 and block == 0 else 1
            if spec.architecture == "resnet18":
                layers = [(inner, 3, stride), (inner, 3, 1)]
            else:
                layers = [(inner, 1, 1), (inner, 3, stride), (4 * inner, 1, 1)]
            body += _block(checkpoint, f"layer{stage + 1}.{block}", channels, layers, stride)
            channels = layers[-1][0]
    checkpoint.refuse_unused("fc.")
    delicate = 0 if spec.architecture == "resnet18" else _DELICATE_STEPS
    return Built(Graph(body, [MeanPool()], delicate), spec.preprocessing, channels)


def _block(
    checkpoint: Checkpoint, name: str, channels: int, layers: list[tuple[int, int, int]], stride: int
) -> list[Conv]:
    """One residual block. Each of `layers` is output channels, kernel size and stride."""
    steps: list[Conv] = []
    inputs, source = channels, MAIN
    for number, (outputs, kernel, step) in enumerate(layers, 1):
        conv = _folded(
            checkpoint, f"{name}.conv{number}", f"{name}.bn{number}", inputs, outputs, kernel, step
        )
        steps.append(replace(conv, source=source, target="branch"))
        inputs, source = outputs, "branch"
    last = replace(steps.pop(), target=MAIN, add=MAIN)
    if stride > 1 or inputs != channels:
        shortcut = _folded(
            checkpoint, f"{name}.downsample.0", f"{name}.downsample.1", channels, inputs, 1, stride
        )
        steps.append(replace(shortcut, relu=False))
    return [*steps, last]


def _folded(
    checkpoint: Checkpoint, conv: str, norm: str, inputs: int, outputs: int, kernel: int, stride: int
) -> Conv:
    """A convolution and the batch norm after it, as one convolution with a bias."""
    weight = checkpoint.take(f"{conv}.weight", outputs, inputs, kernel, kernel)
    gain, shift, mean, variance = (
        checkpoint.take(f"{norm}.{part}", outputs)
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain * torch.rsqrt(variance + _EPSILON)
    return Conv(weight * scale.view(-1, 1, 1, 1), shift - mean * scale, stride)
