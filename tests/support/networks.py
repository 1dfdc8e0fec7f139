"""Networks written by others, or plainly from their papers, with seeded weights to stand in for real ones."""

import math

import torch
from torch import nn
from torch.nn import functional

from support.smolvlm import tiny_smolvlm

C3D_NAMES = {
    "pickle": ["conv1", "conv2", "conv3a", "conv3b", "conv4a", "conv4b", "conv5a", "conv5b", "fc6"],
    "bare": ["conv1a", "conv2a", "conv3a", "conv3b", "conv4a", "conv4b", "conv5a", "conv5b", "fc6"],
    "mmaction": [*(f"conv{name}.conv" for name in ("1a", "2a", "3a", "3b", "4a", "4b", "5a", "5b")), "fc6"],
    "sequential": [*(f"features.{position}" for position in (0, 3, 6, 8, 11, 13, 16, 18)), "classifier.0"],
}


def seeded(make):
    """Build a module in which every tensor matters: no norm is the identity, and no branch starts at zero."""
    with torch.device("meta"):
        module = make()
    module = module.to_empty(device="cpu").eval().requires_grad_(False)
    random = torch.Generator().manual_seed(0)
    for name, tensor in module.state_dict().items():
        if not tensor.is_floating_point():
            tensor.zero_()
        elif tensor.ndim > 1:
            _fill_matrix(tensor, random)
        elif name.endswith(("bn3.weight", "norm_c.weight")):  # or a deep stack of residuals would explode
            tensor.uniform_(0.1, 0.3, generator=random)
        elif name.endswith(("weight", "running_var", "gamma")):
            tensor.uniform_(0.7, 1.3, generator=random)
        else:
            tensor.uniform_(-0.1, 0.1, generator=random)
    return module


def _fill_matrix(tensor, random):
    """He's scale. Drawing VGG's 140 million numbers takes seconds, so a prime number of them repeats."""
    bound = math.sqrt(6 / tensor[0].numel())
    block = torch.empty(min(tensor.numel(), 1_000_003)).uniform_(-bound, bound, generator=random)
    for part in tensor.view(-1).split(len(block)):
        part.copy_(block[: len(part)])


class PlainC3d(nn.Module):
    """Tran et al., figure 3, up to fc6."""

    def __init__(self):
        super().__init__()
        sizes = (3, 64, 128, 256, 256, 512, 512, 512, 512)
        convolutions = [nn.Conv3d(sizes[i], sizes[i + 1], 3, padding=1) for i in range(8)]
        self.layers = nn.ModuleList([*convolutions, nn.Linear(8192, 4096)])

    def forward(self, clips):
        c1, c2, c3a, c3b, c4a, c4b, c5a, c5b, fc6 = self.layers
        x = functional.max_pool3d(c1(clips).relu(), (1, 2, 2))
        x = functional.max_pool3d(c2(x).relu(), 2)
        x = functional.max_pool3d(c3b(c3a(x).relu()).relu(), 2)
        x = functional.max_pool3d(c4b(c4a(x).relu()).relu(), 2)
        x = functional.max_pool3d(c5b(c5a(x).relu()).relu(), 2, padding=(0, 1, 1))
        return fc6(x.reshape(len(x), 8192)).relu()

    def state_as(self, layout):
        """With stand-ins for the later layers, which the real files hold too."""
        state = {}
        for name, layer in zip(C3D_NAMES[layout], self.layers, strict=True):
            state |= {f"{name}.weight": layer.weight.data, f"{name}.bias": layer.bias.data}
        later = ["classifier.3"] if layout == "sequential" else ["fc7", "fc8"]
        return state | {f"{name}.weight": torch.zeros(2, 2) for name in later}


def reference(name):
    """A whole seeded network, classifier included, for a name in vidcap's table."""
    if name == "c3d":
        return seeded(PlainC3d)
    if name.startswith(("resnet", "vgg")):
        import torchvision

        return seeded(getattr(torchvision.models, name))
    if name == "googlenet":
        import torchvision

        return seeded(lambda: torchvision.models.GoogLeNet(init_weights=False))
    if name.startswith("clip"):
        import timm

        return seeded(lambda: timm.create_model(f"vit_base_patch{name[-2:]}_clip_224", num_classes=512))
    from pytorchvideo.models import hub

    return seeded({"i3d": hub.i3d_r50, "slowfast": hub.slowfast_r50, "x3d": hub.x3d_m}[name])


def _tiny_siglip(folder):
    from transformers import SiglipConfig, SiglipModel

    tower = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    SiglipModel(SiglipConfig(text_config=tower, vision_config=tower | {"image_size": 32})).save_pretrained(
        folder
    )
    (folder / "tokenizer.json").write_text("{}")
    return folder


def save_seeded(name, folder):
    """Write weights for `--weights NAME=FILE`, and return their path. SigLIP and SmolVLM2 are tiny."""
    from safetensors.torch import save_file

    if name == "smolvlm2":
        return tiny_smolvlm(folder / name)
    if name == "siglip":
        return _tiny_siglip(folder / name)
    network = reference(name)
    path = folder / f"{name}.safetensors"
    save_file(network.state_as("mmaction") if name == "c3d" else network.state_dict(), path)
    return path
