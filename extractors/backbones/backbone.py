"""A loaded backbone: frames in, rows or maps out, whatever runs the network."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...artifacts.errors import InputError, ShortageError, VideoError
from ...artifacts.stages import Frame
from .pixels import normalise, resize_and_crop, resize_whole
from .spec import BackboneSpec, Preprocessing

Part = Literal["features", "maps"]
WAITS_SECONDS = (1, 2, 4, 8, 16, 32)  # for another program to give a GPU's memory back


class Runner(Protocol):
    """Takes normalised float32 (batch, 3, [frames,] height, width)."""

    def features(self, inputs: Tensor) -> Tensor:
        """(batch, width)"""
        ...

    def maps(self, inputs: Tensor) -> Tensor:
        """(batch, channels, rows, columns)"""
        ...


def is_out_of_memory(error: RuntimeError) -> bool:
    """On a shared GPU, cuDNN and cuBLAS run out before torch's allocator does, and have their own words."""
    signs = (
        "CUDA error: out of memory",
        "_STATUS_ALLOC_FAILED",
        "_DEVICE_ALLOCATION_FAILED",
        "MPS backend out of memory",
    )
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


@dataclass
class Backbone:
    """Made by `load_backbone`, and used for one video after another. It keeps nothing of any of them."""

    spec: BackboneSpec
    preprocessing: Preprocessing
    runner: Runner
    width: int
    device: torch.device
    batch_size: int  # lowered to what fits, if a GPU runs out of memory
    provenance: dict[str, Any]

    def prepare(self, frame: Frame) -> Tensor:
        """Shrink a frame to what `embed` needs of it: uint8 (height, width, 3)."""
        return resize_and_crop(frame, self.preprocessing, exact=self.provenance["precision"] == "fp32")

    def embed(self, windows: Sequence[Sequence[Tensor]]) -> NDArray[np.float32]:
        """One row for each window of prepared frames: (windows, width)."""
        inputs = [window[0] if self.spec.kind == "frame" else torch.stack(list(window)) for window in windows]
        rows = self.run("features", inputs)
        if np.abs(rows).max() > np.finfo(self.spec.dtype).max:
            raise VideoError(f"{self.spec.name} gave values too large for {self.spec.dtype}.")
        return rows

    def maps(self, frames: Sequence[Frame]) -> NDArray[np.float32]:
        """The last convolutional map of each whole frame: (frames, rows, columns, channels)."""
        if not self.spec.has_maps:
            raise InputError(f"{self.spec.name} has no convolutional maps. Name another with --tdd-backbone.")
        return self.run("maps", [resize_whole(frame, self.preprocessing) for frame in frames])

    def run(self, part: Part, items: Sequence[Tensor]) -> NDArray[np.float32]:
        """The network's output for each uint8 input, in batches that fit the device's memory."""
        outputs: list[NDArray[np.float32]] = []
        done, size, waits = 0, self.batch_size, iter(WAITS_SECONDS)
        while batch := list(items[done : done + size]):
            if (output := self._attempt(part, self._filled(batch, size))) is not None:
                outputs.append(output[: len(batch)])
                done, self.batch_size = done + len(batch), size
                continue
            torch.cuda.empty_cache()
            if len(batch) > 1:
                size = len(batch) // 2
            elif (seconds := next(waits, None)) is not None:
                time.sleep(seconds)
                size = self.batch_size  # the shortage was not of our making
            else:
                raise ShortageError(f"{self.device} had no memory left for one input of {self.spec.name}")
        result = np.ascontiguousarray(np.concatenate(outputs))
        if not np.isfinite(result).all():
            precision = self.provenance["precision"]
            hint = "Are its weights sound?" if precision == "fp32" else "Try --precision fp32."
            raise VideoError(f"{self.spec.name} gave NaN or infinity in {precision}. {hint}")
        return result

    def _filled(self, batch: list[Tensor], most: int) -> list[Tensor]:
        """Up to a power of two: cuDNN takes as long to plan a new size as to run many batches."""
        size = min(most, 1 << (len(batch) - 1).bit_length()) if self.device.type == "cuda" else len(batch)
        return batch + batch[:1] * (size - len(batch))

    def _attempt(self, part: Part, batch: list[Tensor]) -> NDArray[np.float32] | None:
        """None if memory ran out. Returning drops the traceback, and with it the tensors that filled it."""
        try:
            with torch.inference_mode():
                pixels = torch.stack(batch).to(self.device)  # as uint8: a quarter of the traffic
                output = getattr(self.runner, part)(normalise(pixels, self.preprocessing))
                return output.movedim(1, -1).float().cpu().numpy()
        except RuntimeError as error:
            if is_out_of_memory(error):
                return None
            raise


@dataclass
class HostedBackbone(Backbone):
    """Resizes frames itself, and leaves `run` to the process that holds the network."""

    ask: Callable[[Part, list[NDArray[np.uint8]]], NDArray[np.float32]]

    def run(self, part: Part, items: Sequence[Tensor]) -> NDArray[np.float32]:
        return self.ask(part, [each.numpy() for each in items])
