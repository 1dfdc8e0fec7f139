"""pytorchvideo's I3D, SlowFast and X3D, up to the input of their classifier."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from ..runtime.graph import Built
from ..spec import BackboneSpec
from .checkpoint import Checkpoint

_FAST_FRAMES_PER_SLOW = 4


class _Pathways(nn.Module):
    """Gives SlowFast's slow pathway its share of the frames, chosen as in pytorchvideo's own example."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, clips: Tensor) -> Tensor:
        frames = clips.shape[2]
        slow = torch.linspace(0, frames - 1, frames // _FAST_FRAMES_PER_SLOW).long().tolist()
        return self.model([clips[:, :, slow].contiguous(memory_format=torch.channels_last_3d), clips])


def build(spec: BackboneSpec, checkpoint: Checkpoint) -> Built:
    with warnings.catch_warnings(action="ignore"):  # about its use of torch.jit, which users cannot help
        from pytorchvideo.models import hub

    assert spec.preprocessing is not None and spec.width is not None
    model: Any = getattr(hub, spec.architecture)(pretrained=False)
    head = model.blocks[-1]
    head.proj = head.activation = None
    checkpoint.fill(model, f"blocks.{len(model.blocks) - 1}.proj.")
    network = _Pathways(model) if spec.architecture.startswith("slowfast") else model
    return Built(network, spec.preprocessing, spec.width, ("pytorchvideo",))
