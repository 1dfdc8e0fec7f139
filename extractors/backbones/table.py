"""Every backbone, by name. Imports without torch."""

import re
from dataclasses import replace
from typing import Any

from ...artifacts.errors import InputError, did_you_mean, require
from ...artifacts.own_code import OWN_FORMS, Choice, OwnClass
from ...artifacts.pretrained import CONFIG, TOKENIZER
from ..weights.files import HubFile, HubFolder, WebFile
from .spec import BackboneSpec, Preprocessing, Window, to_pixels

# Part of every artifact's key: raise it when the same weights and frames would give other features.
BACKBONE_VERSION = 1

TIMM_PREFIX = "timm:"

_TORCHVISION = Preprocessing(
    256, (224, 224), "bilinear", to_pixels((0.485, 0.456, 0.406)), to_pixels((0.229, 0.224, 0.225))
)
_A1 = replace(_TORCHVISION, resize=235, interpolation="bicubic")
# OpenAI's own, which crops no margin; timm's settings for these weights keep 90%.
_CLIP = Preprocessing(
    224,
    (224, 224),
    "bicubic",
    to_pixels((0.48145466, 0.4578275, 0.40821073)),
    to_pixels((0.26862954, 0.26130258, 0.27577711)),
)
# The video networks were trained on frames resized by OpenCV or by plain interpolation: no antialiasing.
_SPORTS = Preprocessing((128, 171), (112, 112), "bilinear", (104, 117, 128), (1, 1, 1), antialias=False)
_KINETICS = Preprocessing(
    256, (256, 256), "bilinear", to_pixels((0.45,) * 3), to_pixels((0.225,) * 3), antialias=False
)

_MIDDLE = (127.5, 127.5, 127.5)  # as mean and deviation, it gives pixels from -1 to 1

_GOOGLENET = replace(_TORCHVISION, mean=_MIDDLE, std=_MIDDLE)  # what torchvision's `transform_input` comes to
_GOOGLENET_FILE = WebFile("https://download.pytorch.org/models/googlenet-1378be20.pth", "1378be20")

# Of the weights that we have fetched from the Hub.
_PINS: dict[str, dict[str, Any]] = {
    "resnet18": {
        "revision": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "sha256": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    },
    "resnet50": {
        "revision": "767268603ca0cb0bfe326fa87277f19c419566ef",
        "sha256": "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    },
    "clip-vit-b32": {
        "revision": "a6f597a30f7b82c51704746581f9a4e41421e878",
        "sha256": "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
    },
    "siglip": {
        "revision": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "sha256": "7b21251be8ad73d1a1581ef47c5c176e91655938c9d330d007ba615e2b1fefe0",
    },
    "smolvlm2": {
        "revision": "067788b187b95ebe7b2e040b3e4299e342e5b8fd",
        "sha256": "52d050168780419e2561eb3d7150afdd99f91d658071c1ef292b56e5cb2836c1",
    },
    "smolvlm2-500m": {
        "revision": "7b375e1b73b11138ff12fe22c8f2822d8fe03467",
        "sha256": "e9a2978dc18e91e7f49d1cea23c1fb262203ccaa3d027d2bf210481af0eda460",
    },
}
_SHARDS = ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
_C3D_FILE = WebFile(
    "https://download.openmmlab.com/mmaction/recognition/c3d/c3d_sports1m_pretrain_20201016-dcc47ddc.pth"
)


def _resnet(name: str, width: int, tag: str, megabytes: int) -> BackboneSpec:
    preprocessing = _A1 if tag == "a1_in1k" else _TORCHVISION
    source = HubFile(f"timm/{name}.{tag}", **_PINS.get(name, {}))
    return BackboneSpec(
        name, "resnet", name, "pool5", width, preprocessing, source, megabytes, has_maps=True, has_int8=True
    )


def _vgg(name: str) -> BackboneSpec:
    source = HubFile(f"timm/{name}.tv_in1k")
    return BackboneSpec(
        name, "vgg", name, "fc7 after ReLU", 4096, _TORCHVISION, source, 1500, has_maps=True, has_int8=True
    )


def _clip(patch: int) -> BackboneSpec:
    source = HubFile(
        f"timm/vit_base_patch{patch}_clip_224.openai",
        (
            "open_clip_model.safetensors",
            "model.safetensors",
            "open_clip_pytorch_model.bin",
            "pytorch_model.bin",
        ),
        **_PINS.get(f"clip-vit-b{patch}", {}),
    )
    architecture = f"vit_base_patch{patch}_clip_quickgelu_224"
    return BackboneSpec(f"clip-vit-b{patch}", "clip", architecture, "projection", 512, _CLIP, source, 1200)


def _kinetics(name: str, architecture: str, file: str, width: int, window: Window) -> BackboneSpec:
    source = WebFile(f"https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/{file}")
    return BackboneSpec(
        name, "kinetics", architecture, "pooled", width, _KINETICS, source, 1000, window, extra="pytorchvideo"
    )


def _smolvlm2(
    name: str,
    model: str,
    side: int,
    width: int,
    megabytes: tuple[int, int],
    files: tuple[str, ...] = ("model.safetensors",),
) -> BackboneSpec:
    source = HubFolder(
        f"HuggingFaceTB/SmolVLM2-{model}-Instruct", (CONFIG, TOKENIZER, *files), **_PINS.get(name, {})
    )
    pixels = Preprocessing((side, side), (side, side), "lanczos", _MIDDLE, _MIDDLE)
    spec = BackboneSpec(name, "smolvlm", name, "connector", width, pixels, source, megabytes[0])
    return replace(
        spec, sampling={"frames": 2, "centred": True}, dtype="float16", language_megabytes=megabytes[1]
    )


def _siglip() -> BackboneSpec:
    source = HubFolder(
        "google/siglip-base-patch16-224", (CONFIG, TOKENIZER, "model.safetensors"), **_PINS["siglip"]
    )
    pixels = Preprocessing((224, 224), (224, 224), "bicubic", _MIDDLE, _MIDDLE)
    spec = BackboneSpec("siglip", "siglip", "siglip", "pooled", 768, pixels, source, 800)
    return replace(spec, sampling={"frames": 8, "centred": True})


BACKBONES = {
    spec.name: spec
    for spec in (
        _resnet("resnet18", 512, "a1_in1k", 300),
        _resnet("resnet50", 2048, "a1_in1k", 500),
        _resnet("resnet101", 2048, "tv_in1k", 800),
        _resnet("resnet152", 2048, "tv_in1k", 1100),
        _vgg("vgg16"),
        _vgg("vgg19"),
        BackboneSpec("googlenet", "googlenet", "googlenet", "pool5", 1024, _GOOGLENET, _GOOGLENET_FILE, 300),
        _clip(32),
        _clip(16),
        _siglip(),
        BackboneSpec(
            "c3d", "c3d", "c3d", "fc6 after ReLU", 4096, _SPORTS, _C3D_FILE, 1400, Window(16), has_int8=True
        ),
        _kinetics("i3d", "i3d_r50", "I3D_8x8_R50.pyth", 2048, Window(8, 8)),
        _kinetics("slowfast", "slowfast_r50", "SLOWFAST_8x8_R50.pyth", 2304, Window(32, 2)),
        _kinetics("x3d", "x3d_m", "X3D_M.pyth", 2048, Window(16, 5)),
        _smolvlm2("smolvlm2", "256M-Video", 512, 64 * 576, (900, 1100)),
        _smolvlm2("smolvlm2-500m", "500M-Video", 512, 64 * 960, (900, 2200)),
        _smolvlm2("smolvlm2-2.2b", "2.2B", 384, 81 * 2048, (3600, 8500), _SHARDS),
        BackboneSpec("mfcc", "mfcc", "mfcc", "mean and deviation", 40, None, None, 0, hears=True),
    )
}
# The backbones whose folder also holds a language model that reads their rows. The default comes first.
LANGUAGE_MODELS = [name for name, spec in BACKBONES.items() if spec.family == "smolvlm"]
# Those whose weights also hold a tower that puts text among their rows.
# Each has the module in families/ whose `build_text` makes it. The best comes first.
TEXT_TOWERS = {"siglip": "siglip", "clip-vit-b16": "clip_text", "clip-vit-b32": "clip_text"}


def backbone_spec(name: Choice) -> BackboneSpec:
    """Look a name up. Whether timm has a `timm:NAME` shows only when its weights are looked for.

    For a user's own class, this runs its file.
    """
    if isinstance(name, OwnClass):
        return _own(name)
    if name in BACKBONES:
        return BACKBONES[name]
    if name.startswith(TIMM_PREFIX):
        return _timm(name)
    hint = did_you_mean(name.lower(), BACKBONES, quote="")
    raise InputError(
        f"unknown backbone {name!r}.{hint} Choose from {', '.join(BACKBONES)}, timm:NAME, or {OWN_FORMS}."
    )


def _timm(name: str) -> BackboneSpec:
    parts = re.fullmatch(
        r"([A-Za-z0-9][A-Za-z0-9_.-]{0,150})(?::([1-9][0-9]{0,5}))?", name[len(TIMM_PREFIX) :]
    )
    if parts is None:
        raise InputError(
            f"{name!r} does not name a timm model. Write it as in timm:convnext_tiny.fb_in1k, "
            "or with an input size as in timm:vit_small_patch14_dinov2:224."
        )
    pixels = int(parts[2]) if parts[2] else None
    require(
        pixels is None or 32 <= pixels <= 1024, f"the input size in {name} must be from 32 to 1024 pixels."
    )
    return BackboneSpec(
        name, "timm_models", parts[1], "pooled", None, None, None, 2000, has_maps=True, pixels=pixels
    )


def _own(code: OwnClass) -> BackboneSpec:
    network = code.load()
    pixels, window = getattr(network, "preprocessing", None), getattr(network, "window", Window())
    require(
        hasattr(network, "state_dict") and isinstance(pixels, Preprocessing) and isinstance(window, Window),
        f"{code} must be a torch.nn.Module whose class sets `preprocessing` to a "
        "vidcap.extractors.Preprocessing.",
    )
    has_maps = hasattr(network, "maps") and window.length == 1
    return BackboneSpec(
        code.name, "own", code.name, "its own", None, pixels, None, 2000, window, has_maps, code=code
    )
