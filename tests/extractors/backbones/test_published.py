"""The real ResNet-50 and ResNet-18, whose weights are sensitive where seeded ones are not."""

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from support.backbones import cosines, embed, error, load, pictures, published
from vidcap.extractors.devices import has_native_bfloat16

needs_bfloat16 = pytest.mark.skipif(not has_native_bfloat16(), reason="emulated bfloat16 is too slow")


def plain_features(name, frames):
    overlay = {"file": published(name).path}
    model = timm.create_model(f"{name}.a1_in1k", True, pretrained_cfg_overlay=overlay, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    with torch.no_grad():
        return model(torch.stack([transform(Image.fromarray(frame)) for frame in frames]))


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_features_match_timm_on_bright_dark_and_flat_frames(name):
    (picture,) = pictures(1)
    frames = [picture, picture // 8, picture // 4 + 190, np.zeros_like(picture)]
    expected = plain_features(name, frames)
    assert cosines(embed(load(name, published(name)), frames), expected).min() > 0.999999
    assert cosines(embed(load(name, published(name), "auto"), frames), expected).min() > 0.998


def test_the_timm_name_finds_the_same_weights_and_features():
    from vidcap.extractors.backbones.finding import find_weights

    name, frames, weights = "timm:resnet18.a1_in1k", pictures(1), published("resnet18")
    assert find_weights(name) == weights
    assert error(embed(load(name, weights), frames), embed(load("resnet18", weights), frames)) < 1e-4


@pytest.mark.parametrize("precision", ["fp32", pytest.param("bf16", marks=needs_bfloat16)])
def test_a_row_depends_on_neither_its_batch_nor_what_went_before(precision):
    frames = pictures(5)
    backbone = load("resnet50", published("resnet50"), precision)
    together = embed(backbone, frames)
    backbone.maps(frames[:2])
    assert np.array_equal(embed(backbone, frames), together)
    alone = embed(load("resnet50", published("resnet50"), precision, batch_size=1), frames[3:])
    # Another batch may make oneDNN sum in another order.
    assert error(alone, together[3:]) < (1e-4 if precision == "fp32" else 2e-2)
