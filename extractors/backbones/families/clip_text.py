"""CLIP's text tower, from the file that holds its image tower."""

from pathlib import Path

from torch import Tensor, nn
from transformers import CLIPTextConfig, CLIPTextModelWithProjection

from ....artifacts.errors import InputError
from ....artifacts.pretrained import TOKENIZER
from ...weights.download import download, on_disk
from ...weights.files import HubFile, Weights
from ..runtime.text import BuiltText
from ..spec import BackboneSpec
from .checkpoint import Checkpoint
from .vit_layouts import clip_text_for_transformers

_TOKENIZER = HubFile("timm/vit_base_patch32_clip_224.openai", (TOKENIZER,))  # every CLIP has the same one


class _Projected(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor) -> Tensor:
        return self.model(ids).text_embeds


def build_text(spec: BackboneSpec, weights: Weights) -> BuiltText:
    checkpoint, config = Checkpoint(spec, Path(weights.path)), CLIPTextConfig()  # whose defaults are ViT-B's
    checkpoint.tensors = clip_text_for_transformers(checkpoint.tensors)
    if not checkpoint.tensors:
        raise checkpoint.refusal("holds only the image tower, and text needs the whole model")
    checkpoint.fill(model := CLIPTextModelWithProjection(config))
    if not (tokenizer := Path(weights.path).with_name(TOKENIZER)).is_file():
        try:
            tokenizer = on_disk(_TOKENIZER) or download(_TOKENIZER)
        except InputError as error:
            raise InputError(
                f"cannot fetch CLIP's {TOKENIZER}: {error}. "
                f"Put the one from {_TOKENIZER.url} beside {weights.path}."
            ) from error
    return BuiltText(_Projected(model), tokenizer, config.max_position_embeddings, always_pad=False)
