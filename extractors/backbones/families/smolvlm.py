"""SmolVLM2's vision tower and connector (Marafioti et al., 2025). A row is a frame's tokens, end to end."""

from dataclasses import replace
from pathlib import Path

from torch import Tensor, nn
from transformers.models.smolvlm.modeling_smolvlm import SmolVLMConnector, SmolVLMVisionTransformer

from ....artifacts.pretrained import load_part, row_width, smolvlm_config
from ...weights.files import Weights
from ..runtime.graph import Built
from ..spec import BackboneSpec


class _Tokens(nn.Module):
    def __init__(self, tower: nn.Module, connector: nn.Module) -> None:
        super().__init__()
        self.tower, self.connector = tower, connector

    def forward(self, pixels: Tensor) -> Tensor:
        return self.connector(self.tower(pixels).last_hidden_state).flatten(1)


def build(spec: BackboneSpec, weights: Weights) -> Built:
    assert spec.preprocessing is not None
    folder = Path(weights.path)
    config = smolvlm_config(folder)
    vision = config.vision_config
    tower = load_part(folder, "model.vision_model.", lambda: SmolVLMVisionTransformer(vision))
    connector = load_part(folder, "model.connector.", lambda: SmolVLMConnector(config))
    side = vision.image_size
    pixels = replace(spec.preprocessing, resize=(side, side), crop=(side, side), first_long_side=4 * side)
    return Built(_Tokens(tower, connector), pixels, row_width(config), ("transformers",))
