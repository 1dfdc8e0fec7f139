"""C3D (Tran et al., ICCV 2015) up to fc6. Its ports differ in their names and in the input they expect."""

from dataclasses import dataclass, replace
from typing import Literal

from ..runtime.graph import Built, Conv, Dense, Graph, MaxPool, Step
from ..spec import BackboneSpec, Triple
from .checkpoint import Checkpoint


@dataclass(frozen=True)
class _Layout:
    convolutions: tuple[str, ...]
    fc6: str
    channels: Literal["RGB", "BGR"]
    mean: Triple


_LATER = ("conv3a", "conv3b", "conv4a", "conv4b", "conv5a", "conv5b")
_MMACTION = _Layout(("conv1a", "conv2a", *_LATER), "fc6", "RGB", (104, 117, 128))
_LAYOUTS = (
    _Layout(("conv1", "conv2", *_LATER), "fc6", "BGR", (90.25, 97.66, 101.41)),  # c3d.pickle
    _MMACTION,
    replace(_MMACTION, convolutions=tuple(f"{name}.conv" for name in _MMACTION.convolutions)),
    _Layout(  # c3d-pretrained.pth
        tuple(f"features.{position}" for position in (0, 3, 6, 8, 11, 13, 16, 18)),
        "classifier.0",
        "BGR",
        (90, 98, 102),
    ),
)

_HALVE = MaxPool((2, 2, 2), (2, 2, 2), (0, 0, 0))
# Each convolution's output channels, and the pool after it.
_LAYERS = (
    (64, MaxPool((1, 2, 2), (1, 2, 2), (0, 0, 0))),
    (128, _HALVE),
    (256, None),
    (256, _HALVE),
    (512, None),
    (512, _HALVE),
    (512, None),
    (512, replace(_HALVE, padding=(0, 1, 1))),
)
_WIDTH = 4096


def build(spec: BackboneSpec, checkpoint: Checkpoint) -> Built:
    assert spec.preprocessing is not None
    layout = next((one for one in _LAYOUTS if f"{one.convolutions[0]}.weight" in checkpoint), None)
    if layout is None:
        known = ", ".join(f"{one.convolutions[0]}.weight" for one in _LAYOUTS)
        raise checkpoint.mismatch(f"it has none of {known} (its first is {next(iter(checkpoint.tensors))})")
    steps: list[Step] = []
    inputs = 3
    for name, (outputs, pool) in zip(layout.convolutions, _LAYERS, strict=True):
        steps.append(Conv(*checkpoint.layer(name, outputs, inputs, 3, 3, 3)))
        steps += [pool] if pool else []
        inputs = outputs
    head = [steps.pop(), Dense(*checkpoint.layer(layout.fc6, _WIDTH, inputs * 4 * 4))]
    checkpoint.refuse_unused("fc7.", "fc8.", "classifier.3.", "classifier.6.", "cls_head.")
    preprocessing = replace(spec.preprocessing, channels=layout.channels, mean=layout.mean)
    return Built(Graph(steps, head), preprocessing, _WIDTH)
