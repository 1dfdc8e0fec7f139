"""SigLIP's image tower and text tower (Zhai et al., ICCV 2023), from a folder as the Hub lays it out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import SiglipConfig, SiglipTextModel, SiglipVisionModel

from ....artifacts.pretrained import TOKENIZER, load_part, read_config
from ...weights.files import Weights
from ..runtime.graph import Built
from ..runtime.text import BuiltText
from ..spec import BackboneSpec


class _Pooled(nn.Module):
    def __init__(self, folder: Path, prefix: str, kind: Any, config: Any) -> None:
        super().__init__()
        self.tower: Any = load_part(folder, prefix, lambda: kind(config))
        embeddings = self.tower.embeddings  # whose position ids are in no file
        embeddings.position_ids = torch.arange(embeddings.position_ids.shape[1])[None]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.tower(inputs).pooler_output


def _tokens_first(head: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """The layout that torch's attention works in. Given another, it multiplies token by token."""
    return inputs[0].transpose(0, 1).contiguous().transpose(0, 1)


def _config(weights: Weights) -> Any:
    return read_config(Path(weights.path), SiglipConfig)


def build(spec: BackboneSpec, weights: Weights) -> Built:
    assert spec.preprocessing is not None
    config = _config(weights).vision_config
    network = _Pooled(Path(weights.path), "vision_model.", SiglipVisionModel, config)
    network.tower.head.register_forward_pre_hook(_tokens_first)
    size = (config.image_size,) * 2
    return Built(
        network, replace(spec.preprocessing, resize=size, crop=size), config.hidden_size, ("transformers",)
    )


def build_text(spec: BackboneSpec, weights: Weights) -> BuiltText:
    """It was trained on text padded with end marks to its full length, and reads the last place."""
    folder, config = Path(weights.path), _config(weights).text_config
    network = _Pooled(folder, "text_model.", SiglipTextModel, config)
    return BuiltText(network, folder / TOKENIZER, config.max_position_embeddings, always_pad=True)
