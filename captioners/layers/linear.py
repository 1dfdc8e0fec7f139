"""A linear layer that is quick in float32 on AMD's processors."""

import functools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

_LEAST_WORK = 2**24  # multiplications; below this, oneDNN's set-up costs more than it saves


class Linear(nn.Linear):
    """torch leaves float32 products to MKL, which on a Zen 4 is 10 to 40% slower than oneDNN."""

    def forward(self, input: Tensor) -> Tensor:
        if (
            input.device.type == "cpu"
            and input.dim() > 1
            and input.dtype == self.weight.dtype == torch.float32
            and input.numel() * self.out_features >= _LEAST_WORK
            and not torch.is_autocast_enabled("cpu")
            and _prefers_onednn()
        ):
            product: Any = OneDnnLinear.apply(input.flatten(0, -2), self.weight, self.bias)
            return product.unflatten(0, input.shape[:-1])
        return super().forward(input)


class OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        (inputs, weight), outputs = ctx.saved_tensors, gradients[0].contiguous()
        of_inputs, of_weight, of_bias = ctx.needs_input_grad
        return (
            _product(outputs, weight.T) if of_inputs else None,
            _product(outputs.T, inputs.T) if of_weight else None,
            outputs.sum(0) if of_bias else None,
        )


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right.T + bias."""
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


@functools.cache
def _prefers_onednn() -> bool:
    try:
        is_amd = "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
    except OSError:
        return False
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_amd and wide and hasattr(torch.ops.mkldnn, "_linear_pointwise")
