"""Bfloat16 products on a CPU, in few enough shapes that oneDNN can keep their code.

It compiles each shape that it meets, which takes longer than the product, and keeps only so many. The number
of words differs in every batch, so rows of zeros are added to round it up.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

_FEWEST_ROWS = 16


def padded(rows: Tensor) -> Tensor:
    """(rows, width), lengthened by up to an eighth."""
    step = max(_FEWEST_ROWS, 1 << max(0, len(rows).bit_length() - 4))
    return F.pad(rows, (0, 0, 0, lacking)) if (lacking := -len(rows) % step) else rows


def _linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    rows = inputs.reshape(-1, layer.in_features)
    outputs = F.linear(padded(rows), layer.weight, layer.bias)
    return (outputs if len(outputs) == len(rows) else outputs[: len(rows)]).view(
        *inputs.shape[:-1], layer.out_features
    )


@contextmanager
def few_shapes(model: nn.Module, enabled: bool) -> Iterator[None]:
    layers = [
        each
        for each in model.modules()
        if enabled and type(each) is nn.Linear and "forward" not in vars(each)
    ]
    for layer in layers:
        layer.forward = partial(_linear, layer)  # pyright: ignore[reportAttributeAccessIssue]
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
