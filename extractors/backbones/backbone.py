"""A loaded backbone: frames in, rows or maps out, whatever runs the network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...artifacts.errors import InputError, VideoError
from ...artifacts.stages import Frame
from .pixels import normalise, resize_and_crop, resize_whole
from .spec import BackboneSpec, Preprocessing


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
    signs = ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED", "_DEVICE_ALLOCATION_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


@dataclass
class Backbone:
    """Made by `load_backbone`, and used for one video after another. It keeps nothing of any of them."""

    spec: BackboneSpec
    preprocessing: Preprocessing
    runner: Runner
    width: int
    device: torch.device
    batch_size: int  # halved, for good, whenever a GPU runs out of memory
    provenance: dict[str, Any]

    def prepare(self, frame: Frame) -> Tensor:
        """Shrink a frame to what `embed` needs of it: uint8 (height, width, 3)."""
        return resize_and_crop(frame, self.preprocessing, exact=self.provenance["precision"] == "fp32")

    def embed(self, windows: Sequence[Sequence[Tensor]]) -> NDArray[np.float32]:
        """One row for each window of prepared frames: (windows, width)."""
        inputs = [window[0] if self.spec.kind == "frame" else torch.stack(list(window)) for window in windows]
        rows = self._in_batches(self.runner.features, inputs)
        if np.abs(rows).max() > np.finfo(self.spec.dtype).max:
            raise VideoError(f"{self.spec.name} gave values too large for {self.spec.dtype}.")
        return rows

    def maps(self, frames: Sequence[Frame]) -> NDArray[np.float32]:
        """The last convolutional map of each whole frame: (frames, rows, columns, channels)."""
        if not self.spec.has_maps:
            raise InputError(f"{self.spec.name} has no convolutional maps. Name another with --tdd-backbone.")
        resized = [resize_whole(frame, self.preprocessing) for frame in frames]
        return self._in_batches(lambda inputs: self.runner.maps(inputs).permute(0, 2, 3, 1), resized)

    def _in_batches(self, forward: Callable[[Tensor], Tensor], items: list[Tensor]) -> NDArray[np.float32]:
        outputs: list[NDArray[np.float32]] = []
        done = 0
        while done < len(items):
            batch = items[done : done + self.batch_size]
            output = self._attempt(forward, batch)
            if output is None:
                self._shrink(len(batch))
            else:
                outputs.append(output)
                done += len(batch)
        result = np.ascontiguousarray(np.concatenate(outputs))
        if not np.isfinite(result).all():
            precision = self.provenance["precision"]
            hint = "Are its weights sound?" if precision == "fp32" else "Try --precision fp32."
            raise VideoError(f"{self.spec.name} gave NaN or infinity in {precision}. {hint}")
        return result

    def _attempt(
        self, forward: Callable[[Tensor], Tensor], batch: list[Tensor]
    ) -> NDArray[np.float32] | None:
        """None if memory ran out. Returning drops the traceback, and with it the tensors that filled it."""
        try:
            with torch.inference_mode():
                pixels = torch.stack(batch).to(self.device)  # as uint8: a quarter of the traffic
                return forward(normalise(pixels, self.preprocessing)).float().cpu().numpy()
        except RuntimeError as error:
            if is_out_of_memory(error):
                return None
            raise

    def _shrink(self, failed_size: int) -> None:
        torch.cuda.empty_cache()
        if failed_size == 1:
            raise VideoError(
                f"{self.device} has no memory left for one input of {self.spec.name}. "
                "Use fewer --workers, or --device cpu."
            )
        self.batch_size = failed_size // 2
