"""Any model of timm's, as `timm:NAME` or `timm:NAME:PIXELS`: its pooled output, with no classifier."""

import math
from typing import Any

import timm
import torch
from torch import Tensor, nn

from ....artifacts.errors import InputError, did_you_mean, require
from ...weights.files import HubFile, WebFile
from ..runtime.graph import Built
from ..spec import BackboneSpec, Preprocessing, to_pixels
from .checkpoint import Checkpoint
from .vit_layouts import dinov2_for_timm

_HUB_FILENAMES = ("model.safetensors", "pytorch_model.bin")


class _Pooled(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)

    def maps(self, images: Tensor) -> Tensor:
        maps = self.model.forward_features(images)
        return maps.movedim(-1, 1) if getattr(self.model, "output_fmt", None) == "NHWC" else maps


def published_source(spec: BackboneSpec) -> HubFile | WebFile:
    """Where timm itself would fetch the weights."""
    config = _config(spec)
    give = f"Give a PyTorch or safetensors file with --weights {spec.name}=FILE."
    foreign = config.custom_load == "hf" or (config.custom_load and not config.hf_hub_id)
    require(not foreign, f"the weights of {spec.name} are not published for PyTorch. {give}")
    if config.hf_hub_id:
        named = config.hf_hub_filename
        if named is None:
            return HubFile(config.hf_hub_id, _HUB_FILENAMES)
        safe = named.replace("_pytorch_model.bin", "_model.safetensors").replace(".bin", ".safetensors")
        return HubFile(config.hf_hub_id, tuple(dict.fromkeys((safe, named))))
    require(bool(config.url), f"timm has no published weights for {spec.architecture}. {give}")
    return WebFile(config.url)


def build(spec: BackboneSpec, checkpoint: Checkpoint) -> Built:
    config = _config(spec)
    require(
        config.input_size[0] == 3, f"{spec.name} takes {config.input_size[0]} channels, and video has three."
    )
    preprocessing = _preprocessing(spec, config)
    network = _Pooled(_load(spec, config, checkpoint)).eval()
    try:
        with torch.no_grad():
            maps = network.model.forward_features(torch.zeros(1, 3, *preprocessing.crop))
            pooled = network.model.forward_head(maps)
    except Exception as error:  # each architecture objects to a size in its own way
        raise InputError(f"{spec.name} cannot run at {preprocessing.crop}: {_summary(error)}") from error
    require(pooled.ndim == 2, f"{spec.name} gives no pooled vector, but the shape {tuple(pooled.shape[1:])}.")
    has_maps = isinstance(maps, Tensor) and maps.ndim == 4
    return Built(network, preprocessing, pooled.shape[1], ("timm",), has_maps)


def _config(spec: BackboneSpec) -> Any:
    try:
        config = timm.get_pretrained_cfg(spec.architecture) if timm.is_model(spec.architecture) else None
    except RuntimeError:  # the model exists, but not with this tag
        config = None
    if config is None:
        hint = did_you_mean(spec.architecture, timm.list_pretrained(), quote="")
        raise InputError(f"timm {timm.__version__} has no model {spec.architecture!r}.{hint}")
    return config


def _load(spec: BackboneSpec, config: Any, checkpoint: Checkpoint) -> nn.Module:
    """Through timm, which knows each model's older layouts, but only ever strictly.

    Asked to drop the classifier, timm stops checking names, and would leave missing weights random.
    So it is told that the file has no classifier; or, where more than that would be left over, it
    loads the whole model, whose classifier then goes.
    """
    checkpoint.check_finite()
    tensors = dinov2_for_timm(checkpoint.tensors)
    classifiers = [config.classifier] if isinstance(config.classifier, str) else config.classifier or []
    prefixes = tuple(f"{name}." for name in classifiers)
    headless = {name: tensor for name, tensor in tensors.items() if not name.startswith(prefixes)}
    size = {"img_size": spec.pixels} if spec.pixels and config.fixed_input_size else {}
    errors: list[Exception] = []
    for state, classes in ((headless or tensors, 0), (tensors, config.num_classes)):
        overlay = {"state_dict": dict(state), "num_classes": classes, "custom_load": False, "label_offset": 0}
        try:
            model: Any = timm.create_model(
                spec.architecture,
                pretrained=True,
                pretrained_cfg_overlay=overlay,
                num_classes=classes,
                **size,  # pyright: ignore[reportArgumentType]
            )
        except Exception as error:  # a model's own conversion can fail in any way on another's file
            errors.append(error)
            continue
        if classes:
            model.reset_classifier(0)
        model.pretrained_cfg.pop("state_dict", None)  # a second copy of the weights
        return model
    raise checkpoint.mismatch(_summary(errors[0])) from errors[0]


def _preprocessing(spec: BackboneSpec, config: Any) -> Preprocessing:
    """As timm's `create_transform` does it."""
    height, width = (spec.pixels, spec.pixels) if spec.pixels else config.input_size[1:]
    scaled = (math.floor(height / config.crop_pct), math.floor(width / config.crop_pct))
    supported = config.crop_mode == "squash" or (config.crop_mode == "center" and height == width)
    require(
        supported and config.crop_pct <= 1 and config.interpolation in ("bilinear", "bicubic"),
        f"vidcap cannot prepare frames for {spec.name} "
        f"({config.interpolation} resizing, {config.crop_mode} crop of {config.crop_pct:.0%}).",
    )
    resize = scaled if config.crop_mode == "squash" else scaled[0]
    return Preprocessing(
        resize, (height, width), config.interpolation, to_pixels(config.mean), to_pixels(config.std)
    )


def _summary(error: Exception) -> str:
    """torch lists every key that is missing, which can take pages."""
    text = " ".join(str(error).split()) or type(error).__name__
    text = text.partition("Error(s) in loading state_dict for ")[2].partition(": ")[2] or text
    return (text if len(text) <= 160 else text[:160] + " (and more)").rstrip(". ")
