"""Keeping a GPU's queue full. The host waits for it whenever it reads a tensor, or sends one plainly."""

from typing import Any

import torch
from torch import Tensor


def send(values: Any, device: torch.device | str, dtype: torch.dtype | None = None) -> Tensor:
    """A list, array or CPU tensor on `device`, without waiting for the work that is queued there."""
    return torch.as_tensor(values, dtype=dtype).to(device, non_blocking=torch.device(device).type == "cuda")


def steps_between_reads(device: torch.device) -> int:
    """How often a loop should look at its tensors. On the CPU that costs nothing."""
    return 1 if device.type == "cpu" else 8
