"""A user's own `torch.nn.Module`. Its weights come from its constructor, or from a file."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ....artifacts.errors import require
from ....artifacts.files import tensors_sha256
from ....artifacts.own_code import blaming
from ...weights.files import Weights
from ..runtime.graph import Built
from ..spec import BackboneSpec
from .checkpoint import Checkpoint


def constructed_weights(spec: BackboneSpec) -> Weights:
    """They have no file, but their hash is in the key like any other's."""
    return Weights("", tensors_sha256(_construct(spec).state_dict()))


def build(spec: BackboneSpec, weights: Weights) -> Built:
    assert spec.code is not None and spec.preprocessing is not None
    network = _construct(spec)
    if weights.path:
        Checkpoint(spec, Path(weights.path)).fill(network)
    require(
        bool(weights.path) or tensors_sha256(network.state_dict()) == weights.sha256,
        f"{spec.code} has other weights each time that it is built, so its features could not be compared. "
        f"Load them in its constructor, or give them with --weights {spec.name}=FILE.",
    )
    frames = () if spec.kind == "frame" else (spec.window.length,)
    with blaming(spec.code), torch.no_grad():
        rows = network(torch.zeros(2, 3, *frames, *spec.preprocessing.crop))
    given = tuple(rows.shape) if isinstance(rows, Tensor) else type(rows).__name__
    require(
        isinstance(rows, Tensor) and rows.ndim == 2 and len(rows) == 2,
        f"{spec.code} must return a tensor of shape (batch, width). For a batch of 2 it gave {given}.",
    )
    return Built(network, spec.preprocessing, rows.shape[1])


def _construct(spec: BackboneSpec) -> nn.Module:
    assert spec.code is not None
    with blaming(spec.code), torch.random.fork_rng([]):
        torch.default_generator.seed()  # so that random weights show, whatever seed the process has
        return spec.code.load()().eval()
