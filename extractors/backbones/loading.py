"""Checking and loading a backbone. torch is imported only when a network must really be built."""

import importlib
import platform
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...artifacts.errors import InputError, require, require_extra
from ...artifacts.files import digest
from ...artifacts.own_code import Choice, name_of
from ..audio.mfcc import Mfcc
from ..devices import has_native_bfloat16, worker_devices
from ..weights.files import Weights
from ..weights.notes import recall, remember
from .finding import is_pinned
from .settings import NetworkSettings
from .spec import BackboneSpec
from .table import BACKBONE_VERSION, BACKBONES, TEXT_TOWERS, backbone_spec

if TYPE_CHECKING:
    from .backbone import Backbone, Runner
    from .runtime.graph import Built
    from .runtime.text import TextTower


def check_backbone(
    choice: Choice, weights: Weights, settings: NetworkSettings, *, maps: bool = False
) -> None:
    """Raise `InputError` now for whatever would stop `load_backbone`, or `Backbone.maps`, in a worker."""
    spec, name = backbone_spec(choice), name_of(choice)
    choose_precision(spec, settings.precision, worker_devices(settings.device, 1)[0])
    has_maps = spec.has_maps
    # Building takes seconds, in which no worker has started, so a file known to fit is not tried again.
    if not is_pinned(spec, weights):
        key = f"fits {name} {BACKBONE_VERSION} {weights.sha256}" + (spec.code.sha256 if spec.code else "")
        if not isinstance(has_maps := recall(key), bool):
            has_maps = spec.has_maps & build(spec, weights).has_maps
            remember(key, has_maps)
    require(has_maps or not maps, f"{name} has no convolutional maps. Name another with --tdd-backbone.")


def load_backbone(
    choice: Choice,
    weights: Weights,
    settings: NetworkSettings,
    *,
    device: str,
    threads: int,
    calibration: bytes | None = None,
) -> "Backbone | Mfcc":
    """Make a backbone ready on `device`, one of `worker_devices`. Sets the process's torch threads.

    int8 needs `calibration`, from `calibration.calibrate`.
    """
    if (spec := backbone_spec(choice)).hears:
        return Mfcc()

    from importlib.metadata import version

    import torch

    from .backbone import Backbone, is_out_of_memory

    name, precision = name_of(choice), choose_precision(spec, settings.precision, device)
    torch.set_num_threads(threads)
    built = build(spec, weights)
    batch_size = settings.batch_size or _batch_size(spec, device)
    frames = () if spec.kind == "frame" else (spec.window.length,)
    shape = (batch_size, 3, *frames, *built.preprocessing.crop)
    libraries = ["torch", *built.libraries]
    provenance = {
        "backbone": name,
        "backbone_version": BACKBONE_VERSION,
        "weights_file": Path(weights.path).name,
        "weights_sha256": weights.sha256,
        "layer": spec.layer,
        "preprocessing": asdict(built.preprocessing),
        "window": asdict(spec.window),
        "precision": precision,
        "device": torch.device(device).type,
    }
    if precision == "int8":
        if calibration is None:
            raise InputError(f"{name} cannot run in int8 without a calibration.")
        runner = _int8_runner(built, weights, calibration, shape, threads)
        libraries.append("openvino")
        provenance["calibration_sha256"] = digest(calibration)
    else:
        try:
            runner = _torch_runner(built, precision, device, shape)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise InputError(
                f"{device} has no memory left for the weights of {name}. Choose another --device."
            ) from error
    provenance["versions"] = {library: version(library) for library in libraries}
    spec = replace(spec, has_maps=spec.has_maps and built.has_maps)
    return Backbone(
        spec, built.preprocessing, runner, built.width, torch.device(device), batch_size, provenance
    )


def build(spec: BackboneSpec, weights: Weights) -> "Built":
    """The network in float32 on the CPU, with every weight from the file."""
    from .families.checkpoint import Checkpoint

    family = importlib.import_module(f".families.{spec.family}", __package__)
    return family.build(
        spec, weights if spec.code or spec.has_folder else Checkpoint(spec, Path(weights.path))
    )


def load_text_tower(name: str, weights: Weights, precision: str, device: str) -> "TextTower":
    """Of a backbone in `TEXT_TOWERS`."""
    from .runtime.text import TextTower

    spec, family = backbone_spec(name), importlib.import_module(f".families.{TEXT_TOWERS[name]}", __package__)
    return TextTower(family.build_text(spec, weights), choose_precision(spec, precision, device), device)


def choose_precision(spec: BackboneSpec, asked: str, device: str) -> str:
    """What `asked` comes to on this device, or an `InputError` if it cannot be had there."""
    if spec.extra:
        require_extra(spec.extra, spec.extra, spec.name)
    if asked == "auto":
        return "fp16" if device != "cpu" else "bf16" if has_native_bfloat16() else "fp32"
    require(asked != "fp16" or device != "cpu", "--precision fp16 needs a GPU. On the CPU use auto or bf16.")
    if asked == "int8":
        require(device == "cpu", "--precision int8 runs on the CPU only. Add --device cpu.")
        if not spec.has_int8:
            able = ", ".join(name for name, other in BACKBONES.items() if other.has_int8)
            raise InputError(f"{spec.name} cannot run in int8; {able} can. Use --precision auto for it.")
        require_extra("int8", "openvino", "--precision int8")
        require(
            platform.machine().lower() in ("x86_64", "amd64") or _has_integer_convolutions(),
            "--precision int8 would gain nothing here: on this processor OpenVINO only simulates it in "
            "floating point. Use --precision auto.",
        )
    return asked


def _has_integer_convolutions() -> bool:
    from .int8.openvino_runtime import has_integer_convolutions

    return has_integer_convolutions()


def _torch_runner(built: "Built", precision: str, device: str, shape: tuple[int, ...]) -> "Runner":
    import torch

    from ...artifacts.packed import pack_dense_layers
    from .runtime.graph import Graph
    from .runtime.torch_runtime import DTYPES, GraphRunner, ModuleRunner

    if device.startswith("cuda"):
        torch.cuda.set_device(device)  # or this process would also hold memory on the first GPU
        torch.backends.cudnn.allow_tf32 = False  # or fp32 would keep only 10 bits
    if isinstance(built.network, Graph):
        return GraphRunner(built.network, precision, torch.device(device), shape)
    if device == "cpu" and "transformers" in built.libraries:
        from .runtime.attention import take_over_attention

        pack_dense_layers(built.network, 1024, DTYPES[precision])
        take_over_attention(built.network.tower, DTYPES[precision])
    return ModuleRunner(built.network, precision, torch.device(device))


def _int8_runner(
    built: "Built", weights: Weights, calibration: bytes, shape: tuple[int, ...], threads: int
) -> "Runner":
    from .int8.activities import unpack
    from .int8.openvino_runtime import Int8Runner
    from .runtime.graph import Graph

    assert isinstance(built.network, Graph)
    activities, careful = unpack(calibration, built.network, weights)
    return Int8Runner(built.network, activities, built.preprocessing, shape, threads, careful)


def _batch_size(spec: BackboneSpec, device: str) -> int:
    """On the CPU, all that a batch saves is reading the weights again."""
    is_large = spec.kind == "clip" or spec.family == "smolvlm"
    if device != "cpu":
        return 16 if is_large else 128
    return 1 if is_large else 5
