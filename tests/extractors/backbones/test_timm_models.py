"""`timm:NAME` against timm's own model and preprocessing."""

import dataclasses

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from support.backbones import embed, error, load, pictures, saved
from vidcap.artifacts.errors import InputError
from vidcap.extractors.backbones.families.timm_models import _preprocessing, published_source
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.loading import check_backbone
from vidcap.extractors.backbones.pixels import normalise, resize_and_crop
from vidcap.extractors.backbones.settings import NetworkSettings
from vidcap.extractors.backbones.table import BACKBONES, backbone_spec


def random_model(name, **options):
    torch.manual_seed(0)
    return timm.create_model(name, **options).eval().requires_grad_(False)


def timms_input(config, frame):
    transform = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=config))
    return transform(Image.fromarray(frame))[None]


@pytest.mark.parametrize(
    ("name", "classes"), [("test_convnext", 1000), ("test_vit", 0), ("mobilenetv3_small_050", 7)]
)
def test_a_file_with_any_classifier_gives_the_pooled_output(name, classes, tmp_path):
    model, frames = random_model(name, num_classes=classes), pictures(1)
    backbone = load(f"timm:{name}", saved(f"timm:{name}", model.state_dict(), tmp_path))
    inputs = normalise(backbone.prepare(frames[0])[None], backbone.preprocessing)
    expected = model.forward_head(model.forward_features(inputs), pre_logits=True)
    assert backbone.width == expected.shape[1]
    assert error(embed(backbone, frames), expected) < 1e-4


@pytest.mark.parametrize("size", [(240, 320), (721, 405), (50, 67)])
@pytest.mark.parametrize(
    "name",
    [
        "resnet18",
        "resnet50",
        "resnet101",
        "resnet152",
        "vgg16",
        "vgg19",
        "timm:test_vit",
        "timm:vit_base_patch16_224",
        "timm:coat_lite_medium_384",  # squashed, not cropped
    ],
)
def test_frames_are_prepared_as_timm_prepares_them(name, size):
    spec, (frame,) = backbone_spec(name), pictures(1, *size)
    config = timm.get_pretrained_cfg(spec.source.repository[5:] if name in BACKBONES else spec.architecture)
    preprocessing = spec.preprocessing or _preprocessing(spec, config)
    expected = timms_input(config.to_dict(), frame)
    exact, fast = (
        (normalise(resize_and_crop(frame, preprocessing, exact=exact)[None], preprocessing) - expected).abs()
        * min(preprocessing.std)
        for exact in (True, False)
    )
    assert exact.max() < 0.01  # in levels of 255
    assert fast.max() < 2.1
    assert fast.mean() < 0.3


@pytest.mark.parametrize("size", [(1, 1), (2, 4000), (4000, 3)])
@pytest.mark.parametrize("exact", [True, False])
def test_a_sliver_of_a_frame_is_prepared_too(size, exact):
    frame = np.full((*size, 3), 77, np.uint8)
    frame.flags.writeable = False
    prepared = resize_and_crop(frame[:, ::-1], BACKBONES["resnet50"].preprocessing, exact=exact)
    assert torch.equal(prepared, torch.full((224, 224, 3), 77, dtype=torch.uint8))


@pytest.mark.parametrize(("name", "shape"), [("test_resnet", (5, 5, 96)), ("swin_s3_tiny_224", (7, 7, 768))])
def test_maps_have_their_channels_last_whichever_way_the_model_keeps_them(name, shape, tmp_path):
    weights = saved(f"timm:{name}", random_model(name).state_dict(), tmp_path)
    check_backbone(f"timm:{name}", weights, NetworkSettings(), maps=True)
    assert load(f"timm:{name}", weights).maps(pictures(1)).shape == (1, *shape)


def test_a_plain_transformer_is_refused_for_tdd_every_time(tmp_path):
    weights = saved("timm:test_vit", random_model("test_vit").state_dict(), tmp_path)
    check_backbone("timm:test_vit", weights, NetworkSettings())
    with pytest.raises(InputError, match="no convolutional maps"):
        check_backbone("timm:test_vit", weights, NetworkSettings(), maps=True)


@pytest.mark.parametrize("classes", [0, 1000])
def test_a_missing_tensor_is_never_left_random(classes, tmp_path):
    state = random_model("test_vit", num_classes=classes).state_dict()
    del state["blocks.1.mlp.fc1.weight"]
    with pytest.raises(InputError, match=r"does not hold the weights.*Missing.*blocks\.1\.mlp\.fc1\.weight"):
        load("timm:test_vit", saved("timm:test_vit", state, tmp_path))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("timm:resnet5o.a1_in1k", r"has no model.*resnet50\.a1_in1k"),
        ("timm:resnet50.no_such_tag", "has no model"),
        ("timm:hf-hub:someone/model", "does not name a timm model"),
        ("timm:../x", "does not name a timm model"),
        ("timm:resnet50:5", "from 32 to 1024"),
        ("resnet-50", "Did you mean resnet50"),
    ],
)
def test_a_bad_name_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        find_weights(name)


def test_weights_come_from_where_timm_publishes_them():
    source = published_source(backbone_spec("timm:vit_base_patch16_224.augreg_in21k"))
    assert dataclasses.astuple(source)[:2] == (
        "timm/vit_base_patch16_224.augreg_in21k",
        ("model.safetensors", "pytorch_model.bin"),
    )
    for patch in (16, 32):
        spec = BACKBONES[f"clip-vit-b{patch}"]
        assert timm.get_pretrained_cfg(f"{spec.architecture}.openai").hf_hub_id == spec.source.repository
