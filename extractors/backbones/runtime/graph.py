"""A convolutional network as a list of steps, which PyTorch or OpenVINO then runs.

ResNet, VGG and C3D are built this way straight from their checkpoints. That spares each worker the
import of timm and the random initialisation, and leaves batch norm, ReLU and the residual sum
inside the convolutions, where a runtime can do them in one pass over the memory.

Steps read and write named slots. The input, and each block's output, is in `MAIN`.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from ..spec import Preprocessing

MAIN = "main"


@dataclass(frozen=True)
class Conv:
    """target = relu(conv(source) + bias + add), in two or three dimensions, padded by half the kernel."""

    weight: Tensor  # (out, in, *kernel)
    bias: Tensor  # (out,)
    stride: int = 1
    relu: bool = True
    source: str = MAIN
    target: str = MAIN
    add: str | None = None  # no later step may read this slot's old value: it can be overwritten

    @property
    def padding(self) -> list[int]:
        return [size // 2 for size in self.weight.shape[2:]]

    @property
    def strides(self) -> list[int]:
        return [self.stride] * (self.weight.ndim - 2)


class _OnMain:
    source = MAIN
    target = MAIN


@dataclass(frozen=True)
class MaxPool(_OnMain):
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]


@dataclass(frozen=True)
class MeanPool(_OnMain):
    """The mean over all positions."""


@dataclass(frozen=True)
class Dense(_OnMain):
    """relu(weight @ flattened input + bias), flattened channel by channel."""

    weight: Tensor  # (out, in)
    bias: Tensor  # (out,)


Step = Conv | MaxPool | MeanPool | Dense


def output_shape(step: Step, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Shapes are (batch, channels, ...)."""
    if isinstance(step, Conv):
        return shape[0], len(step.bias), *((size - 1) // step.stride + 1 for size in shape[2:])
    if isinstance(step, MaxPool):
        axes = zip(shape[2:], step.kernel, step.stride, step.padding, strict=True)
        return *shape[:2], *((size + 2 * pad - kernel) // stride + 1 for size, kernel, stride, pad in axes)
    return shape[:2] if isinstance(step, MeanPool) else (shape[0], len(step.bias))


@dataclass(frozen=True)
class Graph:
    body: list[Step]  # from pixels to the last convolutional map
    head: list[Step]  # from that map to the features
    delicate: int = 0  # how many of the first steps stay in float32 when the rest are in bfloat16


@dataclass(frozen=True)
class Built:
    """What a family's `build` returns. A module has `forward`, and `maps` if its spec says so."""

    network: Graph | nn.Module
    preprocessing: Preprocessing
    width: int
    libraries: tuple[str, ...] = ()  # besides torch, for the provenance
    has_maps: bool = True  # False overrules the spec
