"""CLIP and DINOv2 from each layout of file, against a vision transformer made of torch's own layers."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from support.backbones import cosines, embed, error, load, normalised, pictures, saved
from support.networks import seeded
from vidcap.artifacts.errors import InputError
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.weights.download import download, on_disk
from vidcap.extractors.weights.files import HubFile

CLIP_MEAN, CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(768), nn.LayerNorm(768)
        self.attn = nn.MultiheadAttention(768, 12, batch_first=True)
        self.mlp = nn.ModuleDict({"c_fc": nn.Linear(768, 3072), "c_proj": nn.Linear(3072, 768)})

    def forward(self, x):
        y = self.ln_1(x)
        x = x + self.attn(y, y, y)[0]
        y = self.mlp["c_fc"](self.ln_2(x))
        return x + self.mlp["c_proj"](y * torch.sigmoid(1.702 * y))


class PlainClip(nn.Module):
    """The image tower, with the names of OpenAI's files."""

    def __init__(self, patch):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 768, patch, patch, bias=False)
        self.class_embedding = nn.Parameter(torch.empty(768))
        self.positional_embedding = nn.Parameter(torch.empty((224 // patch) ** 2 + 1, 768))
        self.ln_pre, self.ln_post = nn.LayerNorm(768), nn.LayerNorm(768)
        self.transformer = nn.ModuleDict({"resblocks": nn.Sequential(*(Block() for _ in range(12)))})
        self.proj = nn.Parameter(torch.empty(768, 512))

    def forward(self, images):
        patches = self.conv1(images).flatten(2).transpose(1, 2)
        x = (
            torch.cat([self.class_embedding.expand(len(images), 1, -1), patches], 1)
            + self.positional_embedding
        )
        return self.ln_post(self.transformer["resblocks"](self.ln_pre(x))[:, 0]) @ self.proj

    def as_openai(self):
        return self.state_dict(prefix="visual.") | {
            "logit_scale": torch.ones(1),
            "ln_final.bias": torch.ones(2),
        }

    def as_transformers(self):
        layers = {"pre_layrnorm": self.ln_pre, "post_layernorm": self.ln_post}
        state = {
            "embeddings.class_embedding": self.class_embedding,
            "embeddings.patch_embedding.weight": self.conv1.weight,
            "embeddings.position_embedding.weight": self.positional_embedding,
            "embeddings.position_ids": torch.arange(50)[None],
        }
        for number, block in enumerate(self.transformer["resblocks"]):
            name = f"encoder.layers.{number}"
            layers |= {f"{name}.layer_norm1": block.ln_1, f"{name}.layer_norm2": block.ln_2}
            layers |= {f"{name}.mlp.fc1": block.mlp["c_fc"], f"{name}.mlp.fc2": block.mlp["c_proj"]}
            layers[f"{name}.self_attn.out_proj"] = block.attn.out_proj
            for kind in ("weight", "bias"):
                for letter, part in zip("qkv", getattr(block.attn, f"in_proj_{kind}").chunk(3), strict=True):
                    state[f"{name}.self_attn.{letter}_proj.{kind}"] = part.clone()
        for name, layer in layers.items():
            state |= layer.state_dict(prefix=f"{name}.")
        others = {"visual_projection.weight": self.proj.T, "text_projection.weight": torch.ones(2, 2)}
        return {f"vision_model.{key}": value for key, value in state.items()} | others


@pytest.mark.parametrize(("patch", "layout"), [(16, "openai"), (32, "transformers")])
def test_clip_has_quickgelu_and_its_projection(patch, layout, tmp_path):
    model, frames, name = seeded(lambda: PlainClip(patch)), pictures(1, 224, 300), f"clip-vit-b{patch}"
    weights = saved(name, getattr(model, f"as_{layout}")(), tmp_path)
    expected = model(normalised([frames[0][:, 38:262]], CLIP_MEAN, CLIP_STD))
    assert error(embed(load(name, weights), frames), expected) < 1e-4
    if patch == 32:
        with pytest.raises(InputError, match=r"does not hold the weights of clip-vit-b16: \S+ has shape"):
            load("clip-vit-b16", weights)


def plain_dinov2(state, images):
    """Straight from the names in Meta's file."""

    def linear(x, name):
        return functional.linear(x, state[f"{name}.weight"], state[f"{name}.bias"])

    def norm(x, name):
        return functional.layer_norm(x, (384,), state[f"{name}.weight"], state[f"{name}.bias"], 1e-6)

    stem, positions = "embeddings.patch_embeddings.projection", state["embeddings.position_embeddings"]
    patches = functional.conv2d(images, state[f"{stem}.weight"], state[f"{stem}.bias"], stride=14)
    grid = positions[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
    patches += functional.interpolate(grid, patches.shape[2:], mode="bicubic", antialias=True)
    x = torch.cat([state["embeddings.cls_token"] + positions[:, :1], patches.flatten(2).transpose(1, 2)], 1)
    for name in (f"encoder.layer.{number}" for number in range(12)):
        query, key, value = (
            linear(norm(x, f"{name}.norm1"), f"{name}.attention.attention.{part}").unflatten(2, (6, 64))
            for part in ("query", "key", "value")
        )
        shares = (torch.einsum("bqhd,bkhd->bhqk", query, key) / 8).softmax(-1)
        mixed = torch.einsum("bhqk,bkhd->bqhd", shares, value).flatten(2)
        x = x + state[f"{name}.layer_scale1.lambda1"] * linear(mixed, f"{name}.attention.output.dense")
        hidden = functional.gelu(linear(norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        x = x + state[f"{name}.layer_scale2.lambda1"] * linear(hidden, f"{name}.mlp.fc2")
    return norm(x, "layernorm")[:, 0]


def test_metas_dinov2_file_runs_as_a_timm_model_at_a_chosen_size():
    source, name = HubFile("facebook/dinov2-small"), "timm:vit_small_patch14_dinov2:224"
    try:
        path = Path(on_disk(source) or download(source))
    except InputError as cause:
        pytest.skip(f"cannot fetch {source.repository}: {cause}")
    frames, weights = pictures(1, 224, 224), find_weights(name, path)
    expected = plain_dinov2(load_file(path), normalised(frames))
    assert error(embed(load(name, weights), frames), expected) < 1e-3
    assert cosines(embed(load(name, weights, "auto"), frames), expected).min() > 0.995
