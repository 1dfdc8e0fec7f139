"""A calibration as bytes: a safetensors file with each step's peaks and means."""

import safetensors.torch
import torch

from ....artifacts.errors import InputError
from ...weights.files import Weights
from ..runtime.graph import Conv, Graph
from .quantising import Activity


def pack(activities: list[Activity], weights: Weights) -> bytes:
    return safetensors.torch.save(
        {
            "weights_sha256": _fingerprint(weights),
            "careful": torch.ones(()),
            "peaks": torch.cat([activity.peaks for activity in activities]),
            "means": torch.cat([activity.means for activity in activities]),
        }
    )


def unpack(calibration: bytes, graph: Graph, weights: Weights) -> tuple[list[Activity], bool]:
    """And whether to take care of a delicate network. The first release did not, and its caches must not."""
    try:
        tensors = safetensors.torch.load(calibration)
        fingerprint, peaks, means = tensors["weights_sha256"], tensors["peaks"], tensors["means"]
    except (safetensors.SafetensorError, KeyError) as error:
        raise InputError("the int8 calibration is damaged.") from error
    channels: list[int] = []
    for step in graph.body:
        channels.append(len(step.bias) if isinstance(step, Conv) else channels[-1])
    if not (fingerprint.equal(_fingerprint(weights)) and peaks.shape == means.shape == (sum(channels),)):
        raise InputError(f"the int8 calibration was made for other weights than {weights.path}.")
    pairs = zip(peaks.split(channels), means.split(channels), strict=True)
    return [Activity(*pair) for pair in pairs], "careful" in tensors


def _fingerprint(weights: Weights) -> torch.Tensor:
    return torch.tensor(list(bytes.fromhex(weights.sha256)), dtype=torch.uint8)
