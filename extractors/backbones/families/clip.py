"""CLIP's image tower (Radford et al., ICML 2021), with its QuickGELU and its projection."""

import timm

from ..runtime.graph import Built
from ..spec import BackboneSpec
from .checkpoint import Checkpoint
from .vit_layouts import clip_for_timm


def build(spec: BackboneSpec, checkpoint: Checkpoint) -> Built:
    assert spec.preprocessing is not None and spec.width is not None
    model = timm.create_model(spec.architecture, num_classes=spec.width, weight_init="skip")
    # timm's own conversion would resample another patch size's weights to fit, and hide the mistake.
    checkpoint.tensors = clip_for_timm(checkpoint.tensors)
    checkpoint.fill(model)
    return Built(model, spec.preprocessing, spec.width, ("timm",))
