"""torchvision's GoogLeNet, up to the input of its classifier."""

from typing import Any

from torch import nn
from torchvision.models import GoogLeNet

from ..runtime.graph import Built
from ..spec import BackboneSpec
from .checkpoint import Checkpoint


def build(spec: BackboneSpec, checkpoint: Checkpoint) -> Built:
    assert spec.preprocessing is not None and spec.width is not None
    network: Any = GoogLeNet(aux_logits=False, init_weights=False)
    network.fc = nn.Identity()
    checkpoint.fill(network, "fc.", "aux1.", "aux2.")
    return Built(network, spec.preprocessing, spec.width, ("torchvision",))
