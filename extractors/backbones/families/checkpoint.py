"""Reading a weights file without running code from it, and taking tensors out of it with checks."""

import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ....artifacts.errors import InputError
from ..spec import BackboneSpec, advice

_WRAPPERS = ("state_dict", "model_state", "model_state_dict", "model")
_PREFIXES = ("module.", "_orig_mod.", "backbone.")


class Checkpoint:
    """The tensors of one file, meant for one backbone."""

    def __init__(self, spec: BackboneSpec, path: Path) -> None:
        self._spec, self._path = spec, path
        self._taken: set[str] = set()
        self.tensors = self._unwrap(self._read())

    def __contains__(self, key: str) -> bool:
        return key in self.tensors

    def take(self, key: str, *shape: int) -> Tensor:
        """Return a tensor, as float32 unless it holds integers, if it is there and has this shape."""
        if key not in self.tensors:
            raise self.mismatch(f"it has no tensor {key} (its first is {next(iter(self.tensors))})")
        tensor = self.tensors[key].detach()
        if tensor.shape != shape:
            raise self.mismatch(f"{key} has shape {tuple(tensor.shape)}, not {shape}")
        self.check_finite(key)
        self._taken.add(key)
        return tensor.float() if tensor.is_floating_point() else tensor

    def layer(self, name: str, *shape: int) -> tuple[Tensor, Tensor]:
        """A layer's weight, of this shape, and its bias."""
        return self.take(f"{name}.weight", *shape), self.take(f"{name}.bias", shape[0])

    def check_finite(self, *keys: str) -> None:
        """Of these tensors, or of all."""
        for key in keys or self.tensors:
            # Any NaN or infinity shows in the sum, which needs no mask of the tensor's size.
            if not self.tensors[key].sum(dtype=torch.float32).isfinite():
                raise self.refusal(f"is damaged: {key} holds NaN or infinity")

    def refuse_unused(self, *ignored_prefixes: str) -> None:
        """ResNet-101 has every tensor of ResNet-50, so leftovers mean a file of another network."""
        for key in self.tensors:
            if not (key in self._taken or key.startswith(ignored_prefixes) or _is_counter(key)):
                raise self.mismatch(f"it has a tensor {key}, which {self._spec.name} has no place for")

    def fill(self, module: nn.Module, *ignored_prefixes: str) -> None:
        """Set every weight of `module`, leaving none at its random start."""
        wanted = {key: value for key, value in module.state_dict().items() if not _is_counter(key)}
        state = {key: self.take(key, *value.shape) for key, value in wanted.items()}
        self.refuse_unused(*ignored_prefixes)
        module.load_state_dict(state, strict=False)

    def mismatch(self, cause: str) -> InputError:
        return self.refusal(f"does not hold the weights of {self._spec.name}: {cause}")

    def refusal(self, predicate: str) -> InputError:
        return InputError(f"{self._path} {predicate}. {advice(self._spec)}")

    def _read(self) -> Any:
        """The format is told from the first bytes, since users rename these files."""
        try:
            with self._path.open("rb") as stream:
                head = stream.read(64)
        except OSError as error:
            raise self.refusal(f"cannot be read: {error.strerror}") from error
        if not head:
            raise self.refusal("is empty")
        if head.startswith(b"version https://git-lfs"):
            raise self.refusal("is a Git LFS pointer, not the weights themselves")
        if head.lstrip().startswith(b"<") and head[8:9] != b"{":
            raise self.refusal("is a web page, not weights")
        is_safetensors = head[8:9] == b"{"
        if not (is_safetensors or head.startswith((b"PK", b"\x80"))):
            raise self.refusal("is neither a safetensors file nor a PyTorch checkpoint")
        try:
            if is_safetensors:
                return load_file(self._path)
            with warnings.catch_warnings(action="ignore"), self._path.open("rb") as stream:
                return torch.load(stream, map_location="cpu", weights_only=True)
        except Exception as error:  # each format, and each place of damage, has its own class
            if "TorchScript" in str(error):
                raise self.refusal("is a TorchScript program, which vidcap will not run") from error
            if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
                raise self.refusal(
                    "holds pickled code, which vidcap will not run; save its state_dict() alone"
                ) from error
            raise self.refusal("is truncated or damaged") from error

    def _unwrap(self, content: Any) -> dict[str, Tensor]:
        """Undo what training scripts wrap around a state dict."""
        if not isinstance(content, Mapping):
            raise self.refusal("holds no named tensors")
        content = next((content[key] for key in _WRAPPERS if isinstance(content.get(key), Mapping)), content)
        tensors = {str(key): value for key, value in content.items() if isinstance(value, Tensor)}
        if not tensors:
            raise self.refusal("holds no named tensors")
        for prefix in _PREFIXES:
            if sum(key.startswith(prefix) for key in tensors) > len(tensors) / 2:
                tensors = {key.removeprefix(prefix): value for key, value in tensors.items()}
        return tensors


def _is_counter(key: str) -> bool:
    return key.endswith("num_batches_tracked")
