"""Checking and loading a backbone. torch is imported only when a network must really be built."""

import importlib
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ...artifacts.errors import InputError, require
from ..devices import has_native_bfloat16, worker_devices
from .settings import NetworkSettings
from .spec import BackboneSpec
from .table import BACKBONE_VERSION, BACKBONES, backbone_spec
from .weights import Weights

if TYPE_CHECKING:
    from .backbone import Backbone
    from .graph import Built


def check_backbone(name: str, weights: Weights, settings: NetworkSettings) -> None:
    """Raise `InputError` now for whatever would stop `load_backbone` in a worker."""
    spec = backbone_spec(name)
    choose_precision(spec, settings.precision, worker_devices(settings.device, 1)[0])
    # The published file is known to fit, and finding that out again would hold every worker up for seconds.
    if spec.source is None or weights.sha256 != spec.source.sha256:
        build(spec, weights)


def load_backbone(
    name: str,
    weights: Weights,
    settings: NetworkSettings,
    *,
    device: str,
    threads: int,
    calibration: bytes | None = None,
) -> "Backbone":
    """Make a backbone ready on `device`, one of `worker_devices`. Sets the process's torch threads."""
    from importlib.metadata import version

    import torch

    from .backbone import Backbone
    from .graph import Graph
    from .torch_runtime import GraphRunner, ModuleRunner

    spec = backbone_spec(name)
    precision = choose_precision(spec, settings.precision, device)
    torch.set_num_threads(threads)
    place = torch.device(device)
    built = build(spec, weights)
    batch_size = settings.batch_size or _batch_size(spec, device)
    frames = () if spec.kind == "frame" else (spec.window.length,)
    shape = (batch_size, 3, *frames, *built.preprocessing.crop)
    libraries = ["torch", *built.libraries]
    if isinstance(built.network, Graph):
        runner = GraphRunner(built.network, precision, place, shape)
    else:
        runner = ModuleRunner(built.network, precision, place)
    provenance = {
        "backbone": name,
        "backbone_version": BACKBONE_VERSION,
        "weights_file": Path(weights.path).name,
        "weights_sha256": weights.sha256,
        "layer": spec.layer,
        "preprocessing": asdict(built.preprocessing),
        "window": asdict(spec.window),
        "precision": precision,
        "device": place.type,
        "versions": {library: version(library) for library in libraries},
    }
    return Backbone(spec, built.preprocessing, runner, built.width, place, batch_size, provenance)


def build(spec: BackboneSpec, weights: Weights) -> "Built":
    """The network in float32 on the CPU, with every weight from the file."""
    from .checkpoint import Checkpoint

    family = importlib.import_module(f".{spec.family}", __package__)
    return family.build(spec, Checkpoint(spec, Path(weights.path)))


def choose_precision(spec: BackboneSpec, asked: str, device: str) -> str:
    """What `asked` comes to on this device, or an `InputError` if it cannot be had there."""
    if asked == "auto":
        return "fp16" if device != "cpu" else "bf16" if has_native_bfloat16() else "fp32"
    require(asked != "fp16" or device != "cpu", "--precision fp16 needs a GPU. On the CPU use auto or bf16.")
    if asked == "int8":
        require(device == "cpu", "--precision int8 runs on the CPU only. Add --device cpu.")
        if not spec.has_int8:
            able = ", ".join(name for name, other in BACKBONES.items() if other.has_int8)
            raise InputError(f"{spec.name} cannot run in int8; {able} can. Use --precision auto for it.")
    return asked


def _batch_size(spec: BackboneSpec, device: str) -> int:
    if device != "cpu":
        return 32 if spec.kind == "frame" else 8
    return 2 if spec.kind == "frame" else 1
