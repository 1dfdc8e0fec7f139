"""GoogLeNet on seeded weights, against torchvision's, built as for its published weights."""

import torch
from torchvision.models import GoogLeNet

from support.backbones import embed, error, load, normalised, pictures
from vidcap.extractors.backbones.finding import find_weights


def test_features_are_what_torchvision_classifies(tmp_path):
    torch.manual_seed(0)
    model, frames, seen = GoogLeNet(transform_input=True, init_weights=False), pictures(2, 256, 300), []
    pixels = normalised(
        [each[16:240, 38:262] for each in frames], (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    )
    with torch.no_grad():
        for layer in (each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)):
            layer.momentum = 1.0  # so that the features depend on the picture, down to the last layer
        model(pixels)
        torch.save(model.eval().state_dict(), tmp_path / "googlenet.pth")
        model.fc.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0]))
        model(pixels)
    backbone = load("googlenet", find_weights("googlenet", tmp_path / "googlenet.pth"))
    assert error(embed(backbone, frames), seen[0]) < 1e-3 < error(embed(backbone, frames[::-1]), seen[0])
