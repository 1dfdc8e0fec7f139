"""The transformer against torch's own decoder layers, one caption at a time."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from support.small_models import FEATURE_WIDTH, random_videos
from support.tokens import END, START, caption_batch
from vidcap.artifacts import InputError
from vidcap.captioners.models.table import model_spec
from vidcap.captioners.models.transformer.settings import TransformerSettings
from vidcap.captioners.settings import Sizes

WIDTH, HEADS = 6, 2
SENTENCES = [[4, 5], [6, 7, 8, 9, 10], [11], [5, 5, 4], [6, 7, 4], [6, 7], [4, 5]]
VIDEO_INDEX = torch.tensor([3, 0, 3, 2, 0, 2, 3])


def as_torchs(block):
    """The block's weights, under the names of `nn.TransformerDecoderLayer`."""
    modules = {f"norm{number}": norm for number, norm in enumerate(block.norms, 1)}
    modules |= {"linear1": block.feed[0], "linear2": block.feed[2]}
    weights = {}
    for name, ours in (("self_attn", block.to_words), ("multihead_attn", block.to_rows)):
        modules[f"{name}.out_proj"] = ours.output
        for part in ("weight", "bias"):
            weights[f"{name}.in_proj_{part}"] = torch.cat(
                [getattr(ours.query, part), getattr(ours.remember, part)]
            )
    return weights | {
        f"{name}.{part}": each for name, module in modules.items() for part, each in module.named_parameters()
    }


def plain_loss(model, features, words):
    layer = nn.TransformerDecoderLayer(WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu", norm_first=True)
    rows = model.row_norm(model.project(model.standardize(features)) + model.row_positions.weight)
    states = model.words.weight[[START, *words]] + model.positions.weight[: len(words) + 1]
    causal = nn.Transformer.generate_square_subsequent_mask(len(states))
    for block in model.blocks:
        states = torch.func.functional_call(layer, as_torchs(block), (states, rows, causal), strict=True)
    return nn.functional.cross_entropy(
        model.output(model.norm(states)), torch.tensor([*words, END]), reduction="sum"
    )


def test_losses_and_gradients_equal_those_of_torchs_layers():
    torch.manual_seed(0)
    model = (
        model_spec("transformer")
        .build(TransformerSettings(WIDTH, HEADS), Sizes(FEATURE_WIDTH, 12, 8, 5))
        .eval()
    )
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.normal_(std=0.7)
    videos = random_videos(4)
    ours = model.loss(model.encode(videos), caption_batch(SENTENCES), VIDEO_INDEX).captions
    plain = torch.stack(
        [
            plain_loss(model, videos.features[at], words)
            for words, at in zip(SENTENCES, VIDEO_INDEX, strict=True)
        ]
    )
    assert_close(ours, plain)
    gradients = (torch.autograd.grad(each.square().sum(), list(model.parameters())) for each in (ours, plain))
    assert_close(*gradients, atol=1e-3, rtol=1e-4)


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match="multiple of heads"):
        TransformerSettings(10, 4)
