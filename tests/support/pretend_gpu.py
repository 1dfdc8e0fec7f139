"""A GPU for machines that have none: tensors stay on the CPU, and are held to CUDA's rules.

A tensor is "on the GPU" if its storage is marked, so views and parameters follow by themselves. It shows
what is on the wrong device and where the host would wait. It says nothing of kernels, precision or speed.
"""

import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

GPU, CPU = torch.device("cuda:0"), torch.device("cpu")
# Their result, or its shape, depends on values that the host must read.
_READS = {
    "item",
    "tolist",
    "__bool__",
    "__int__",
    "__float__",
    "__index__",
    "__contains__",
    "equal",
    "allclose",
}
_READS |= {"nonzero", "unique", "unique_consecutive", "bincount", "masked_select", "one_hot"}
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
_NO_COMPUTING = {"__set__", "_has_compatible_shallow_copy_type", "_parse_to", "device", "backward"}


def _is_marked(tensor):
    return tensor.layout == torch.strided and getattr(tensor.untyped_storage(), "on_gpu", False)


def _mark(tensor):
    tensor.untyped_storage().on_gpu = True
    return tensor


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.syncs = Counter()  # by the line of ours that caused them

    def _sync(self):
        ours = (each for each in reversed(traceback.extract_stack()) if each.filename != __file__)
        place = next(each for each in ours if "site-packages" not in each.filename)
        self.syncs[f"{Path(place.filename).name}:{place.lineno}"] += 1

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        if name in _NO_COMPUTING:
            return func(*args, **kwargs)
        if name in ("to", "cpu", "cuda"):
            return self._move(name, args[0], args[1:], kwargs)
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        on_gpu = any(map(_is_marked, tensors))
        if name == "__get__" and on_gpu and func.__self__.__name__ in ("device", "is_cpu"):
            return GPU if func.__self__.__name__ == "device" else False
        if name == "copy_":
            if _is_marked(args[0]) != _is_marked(args[1]):
                self._sync()
            return func(*args, **kwargs)
        if on_gpu:
            self._check(name, args, kwargs, tensors)
        if kwargs.get("device") is not None and (on_gpu := torch.device(kwargs["device"]).type == "cuda"):
            kwargs["device"] = CPU
        result = func(*args, **kwargs)
        if on_gpu and name in ("tensor", "as_tensor", "new_tensor"):
            self._sync()
            result = result.clone()
        if on_gpu:
            tree_map_only(Tensor, _mark, tuple(result) if isinstance(result, tuple) else result)
        return result

    def _check(self, name, args, kwargs, tensors):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        strays = [each for each in tensors if each.ndim and not _is_marked(each)]
        if name in _INDEXING and _is_marked(args[0]):
            index = args[1] if isinstance(args[1], tuple | list) else (args[1],)
            sent = [each for each in strays if any(each is part for part in index)]
            strays = [each for each in strays if not any(each is part for part in sent)]
            masks = [each for each in index if isinstance(each, Tensor) and each.dtype == torch.bool]
            if sent or masks or any(isinstance(each, list) for each in (*index, args[1])):
                self._sync()
        if strays:
            raise RuntimeError(
                f"{name} expected all tensors to be on the same device, but found cuda:0 and cpu"
            )
        counted = name == "repeat_interleave" and isinstance(args[len(args) > 1], Tensor)
        if name in _READS or (counted and "output_size" not in kwargs):
            self._sync()

    def _move(self, name, tensor, args, kwargs):
        copy = kwargs.pop("copy", False)
        if name != "to":
            device, dtype, non_blocking = (CPU if name == "cpu" else GPU), None, False
        else:
            device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
            device = GPU if args and isinstance(args[0], Tensor) and _is_marked(args[0]) else device
        to_gpu = _is_marked(tensor) if device is None else device.type == "cuda"
        crosses = to_gpu != _is_marked(tensor)
        if crosses and not non_blocking:
            self._sync()
        layout = kwargs.get("memory_format", torch.preserve_format)
        result = tensor.to(dtype=dtype or tensor.dtype, copy=copy or crosses, memory_format=layout)
        return _mark(result) if to_gpu else result


@contextmanager
def pretend_gpu():
    group = torch._C._group_tensors_by_device_and_dtype  # which asks the tensors in C++

    def grouped(lists, with_indices):
        found = group(lists, with_indices).items()
        return {(each[0][0][0].device, dtype): each for (_, dtype), each in found}

    with pytest.MonkeyPatch.context() as patch, PretendGpu() as mode:
        patch.setattr(torch._C, "_group_tensors_by_device_and_dtype", grouped)
        patch.setattr(torch.cuda, "set_device", lambda device: None)
        yield mode
