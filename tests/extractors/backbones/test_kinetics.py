"""I3D, SlowFast and X3D on seeded weights, against pytorchvideo's own hub models."""

import pytest
import torch

from support.backbones import embed, error, load, normalised, pictures
from support.networks import reference
from vidcap.extractors.backbones.finding import find_weights

pytest.importorskip("pytorchvideo", reason="the pytorchvideo extra is not installed")


@pytest.mark.parametrize(("name", "length"), [("i3d", 8), ("slowfast", 32), ("x3d", 16)])
def test_features_are_what_the_hub_model_classifies(name, length, tmp_path):
    model, frames = reference(name), pictures(length, 256, 300)
    torch.save(
        {"model_state": model.state_dict(), "epoch": 196, "cfg": "TRAIN: ..."}, tmp_path / "model.pyth"
    )
    seen = []
    model.blocks[-1].proj.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0]))
    clip = normalised([frame[:, 22:278] for frame in frames], (0.45,) * 3, (0.225,) * 3).transpose(0, 1)[None]
    model([clip[:, :, [0, 4, 8, 13, 17, 22, 26, 31]], clip] if name == "slowfast" else clip)
    backbone = load(name, find_weights(name, tmp_path / "model.pyth"))
    features = embed(backbone, frames)
    assert len(backbone.spec.window.offsets) == length
    assert features.shape == (1, backbone.width)
    assert error(features, seen[0].mean((1, 2, 3))) < 1e-4
