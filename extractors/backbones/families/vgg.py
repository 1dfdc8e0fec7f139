"""VGG (Simonyan and Zisserman, ICLR 2015) up to fc7, as torchvision or timm stores it."""

from ..runtime.graph import Built, Conv, Dense, Graph, MaxPool, Step
from ..spec import BackboneSpec
from .checkpoint import Checkpoint

_DEPTHS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}
_CHANNELS = (64, 128, 256, 512, 512)
_WIDTH = 4096


def build(spec: BackboneSpec, checkpoint: Checkpoint) -> Built:
    assert spec.preprocessing is not None
    steps: list[Step] = []
    inputs, position = 3, 0  # tensors are named by position, and ReLUs and pools count
    for depth, outputs in zip(_DEPTHS[spec.architecture], _CHANNELS, strict=True):
        for _ in range(depth):
            steps.append(Conv(*checkpoint.layer(f"features.{position}", outputs, inputs, 3, 3)))
            inputs, position = outputs, position + 2
        steps.append(MaxPool((2, 2), (2, 2), (0, 0)))
        position += 1
    if "pre_logits.fc1.weight" in checkpoint:  # timm keeps the dense layers as convolutions
        dense = {"pre_logits.fc1": (inputs, 7, 7), "pre_logits.fc2": (_WIDTH, 1, 1)}
    else:
        dense = {"classifier.0": (inputs * 7 * 7,), "classifier.3": (_WIDTH,)}
    head = [steps.pop()]  # the maps are conv5's, before its pool
    for name, shape in dense.items():
        weight, bias = checkpoint.layer(name, _WIDTH, *shape)
        head.append(Dense(weight.flatten(1), bias))
    checkpoint.refuse_unused("head.", "classifier.6.")
    return Built(Graph(steps, head), spec.preprocessing, _WIDTH)
