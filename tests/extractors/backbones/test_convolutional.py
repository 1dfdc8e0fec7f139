"""ResNet, VGG and C3D on seeded weights, against forward passes that share no code with them."""

import copy
import platform

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from support.backbones import embed, error, load, normalised, pictures, saved
from support.networks import reference
from vidcap.artifacts.errors import InputError
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.runtime import onednn
from vidcap.extractors.backbones.runtime.graph import Conv, Graph
from vidcap.extractors.backbones.runtime.torch_runtime import GraphRunner, ModuleRunner, channels_last
from vidcap.extractors.backbones.runtime.winograd import WinogradConv


@pytest.mark.parametrize(
    ("name", "fused"),
    [
        ("resnet18", True),
        ("resnet50", True),
        ("resnet50", False),
        pytest.param("resnet101", True, marks=pytest.mark.accept),
        pytest.param("resnet152", True, marks=pytest.mark.accept),
    ],
)
def test_resnet_equals_torchvision(name, fused, tmp_path, monkeypatch):
    if not fused:  # the path of Arm and of GPUs
        monkeypatch.setattr(onednn, "available", lambda dtype: False)
    model, frames = reference(name), pictures(2, 224, 224)
    backbone = load(name, saved(name, model.state_dict(), tmp_path))
    maps = nn.Sequential(*list(model.children())[:-2])(normalised(frames))
    assert backbone.width == backbone.spec.width
    assert error(backbone.embed([[torch.from_numpy(frame)] for frame in frames]), maps.mean((2, 3))) < 1e-4
    assert error(backbone.maps(frames[:1]), maps[:1].permute(0, 2, 3, 1)) < 1e-4


@pytest.mark.parametrize(("name", "layout"), [("vgg16", "torchvision"), ("vgg19", "timm")])
def test_vgg_gives_fc7_and_conv5_as_torchvision_does(name, layout, tmp_path):
    model, frames = reference(name), pictures(1, 224, 224)
    state = model.state_dict()
    if layout == "timm":
        from timm.models.vgg import _filter_fn

        state = _filter_fn(state)
        assert "pre_logits.fc1.weight" in state
    weights = saved(name, state, tmp_path)
    backbone = load(name, weights)
    conv5 = model.features[:-1](normalised(frames))
    fc7 = model.classifier[:5](model.features[-1](conv5).flatten(1))
    assert error(backbone.embed([[torch.from_numpy(frames[0])]]), fc7) < 1e-4
    assert conv5.shape == (1, 512, 14, 14)
    assert error(backbone.maps(frames), conv5.permute(0, 2, 3, 1)) < 1e-4
    with pytest.raises(InputError, match="does not hold the weights of vgg"):
        load({"vgg16": "vgg19", "vgg19": "vgg16"}[name], weights)


@pytest.fixture(scope="module")
def c3d():
    return reference("c3d")


@pytest.mark.parametrize(
    ("layout", "order", "mean"),
    [
        ("pickle", [2, 1, 0], (90.25, 97.66, 101.41)),
        ("mmaction", [0, 1, 2], (104, 117, 128)),
        pytest.param("bare", [0, 1, 2], (104, 117, 128), marks=pytest.mark.accept),
        ("sequential", [2, 1, 0], (90, 98, 102)),
    ],
)
def test_each_c3d_layout_gets_its_own_input(c3d, layout, order, mean, tmp_path):
    state, path = c3d.state_as(layout), tmp_path / "c3d.pth"
    wrapped = {"state_dict": state, "meta": {"epoch": 1}} if layout == "mmaction" else state
    torch.save(wrapped, path, _use_new_zipfile_serialization=layout != "pickle")
    frames = pictures(16, 128, 171)
    clip = np.stack(frames)[:, 8:120, 30:142, order] - np.float32(mean)
    expected = c3d(torch.from_numpy(clip).permute(3, 0, 1, 2)[None])
    assert error(embed(load("c3d", find_weights("c3d", path)), frames), expected) < 1e-4


def test_c3d_resizes_as_opencv_does():
    from vidcap.extractors.backbones.pixels import resize_and_crop
    from vidcap.extractors.backbones.table import BACKBONES

    frame = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8)
    expected = cv2.resize(frame, (171, 128))[8:120, 30:142]
    ours = resize_and_crop(frame, BACKBONES["c3d"].preprocessing).numpy()
    assert np.abs(ours.astype(int) - expected).max() <= 2


@pytest.mark.skipif(not onednn.available(torch.float32), reason="Winograd runs on x86 only")
@settings(max_examples=40)
@given(
    batch=st.integers(1, 6),
    channels=st.tuples(st.integers(1, 20), st.integers(1, 20)),
    frames=st.lists(st.integers(1, 4), max_size=1),
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    relu=st.booleans(),
    add=st.booleans(),
)
def test_winograd_equals_plain_convolution(batch, channels, frames, size, relu, add):
    torch.manual_seed(0)
    inputs = channels_last(torch.randn(batch, channels[0], *frames, *size))
    weight, bias = torch.randn(channels[1], channels[0], *[3] * (inputs.ndim - 2)), torch.randn(channels[1])
    plain = (functional.conv3d if frames else functional.conv2d)(inputs, weight, bias, padding=1)
    residual = channels_last(torch.randn_like(plain)) if add else None
    expected = plain + residual if add else plain
    convolve = WinogradConv(Conv(weight, bias, relu=relu), (2, *inputs.shape[1:]))
    torch.testing.assert_close(
        convolve(inputs, residual), expected.relu() if relu else expected, atol=2e-3, rtol=0
    )


class ChangedOperators:
    def __init__(self, name, replacement):
        self.name, self.replacement = name, replacement

    def __getattr__(self, name):
        return self.replacement if name == self.name else getattr(torch.ops.mkldnn, name)


@pytest.mark.skipif(not onednn.available(torch.float32), reason="oneDNN is used on x86 only")
@pytest.mark.parametrize(
    "replacement",
    [None, lambda: 1 / 0, lambda first, *rest: torch.zeros_like(first)],
    ids=["gone", "other arguments", "other results"],
)
@pytest.mark.parametrize(
    "name",
    [
        "_reorder_convolution_weight",
        "_convolution_pointwise",
        "_convolution_pointwise_",
        "_is_mkldnn_bf16_supported",
        "mkldnn_convolution",
    ],
)
def test_a_changed_private_operator_gives_way_to_the_plain_path(name, replacement, monkeypatch, request):
    torch.manual_seed(0)
    layer, clip, cpu = nn.Conv3d(4, 4, 3, padding=1), torch.randn(1, 4, 3, 8, 8), torch.device("cpu")
    weight, bias = layer.weight.detach(), layer.bias.detach()
    graph = Graph([Conv(weight, bias, target="side"), Conv(weight, bias, add="side")], [])
    precision, tolerance = ("bf16", 0.05) if "bf16" in name else ("fp32", 1e-5)

    def run():
        runners = (
            GraphRunner(graph, precision, cpu, clip.shape),
            ModuleRunner(copy.deepcopy(layer), "fp32", cpu),
        )
        return [runner.features(clip) for runner in runners]

    fast = run()
    monkeypatch.setattr(onednn, "_operators", ChangedOperators(name, replacement))
    if name == "mkldnn_convolution":
        monkeypatch.setattr(torch, name, replacement)
    onednn.available.cache_clear()
    request.addfinalizer(onednn.available.cache_clear)
    torch.testing.assert_close(run(), fast, atol=tolerance, rtol=0)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="oneDNN is used on x86 only")
def test_this_release_of_torch_gets_the_fast_path():
    assert onednn.available(torch.float32)
    assert onednn.available(torch.bfloat16) == torch.ops.mkldnn._is_mkldnn_bf16_supported()
