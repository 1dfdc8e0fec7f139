"""Dense layers in oneDNN's own layout, for an x86 CPU.

torch would lay the weights out again at every call, which for the few rows of a search or an LSTM's step
takes as long as the product. The operators are those that `torch.compile` emits. They are private, so they
are tried first.
"""

import platform
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

_operators: Any = torch.ops.mkldnn


class _Packed(nn.Module):
    def __init__(self, layer: nn.Linear, dtype: torch.dtype, rows: int, gelu: bool) -> None:
        super().__init__()
        self._weight = _operators._reorder_linear_weight(layer.weight.detach().to(dtype), rows)
        self._bias = None if layer.bias is None else layer.bias.detach().to(dtype)  # pyright: ignore
        self._then = ("gelu", [], "tanh") if gelu else ("none", [], "")

    def forward(self, inputs: Tensor) -> Tensor:
        return _operators._linear_pointwise(
            inputs.to(self._weight.dtype), self._weight, self._bias, *self._then
        )


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none") -> Tensor:
    """`linear`, and `then` an activation, for a weight that serves once. Only where `available`."""
    return _operators._linear_pointwise(inputs, weight, bias, then, [], "")


def pack_dense_layers(model: nn.Module, rows: int, dtype: torch.dtype = torch.float32) -> None:
    """Replace each frozen `nn.Linear`, where that can be done. `rows` is only the usual input's."""
    for parent in list(model.modules()) if available(dtype) else ():
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear and not layer.weight.requires_grad:
                # As transformers lays out a vision tower's feed-forward block.
                gelu = name == "fc1" and getattr(parent, "config").hidden_act == "gelu_pytorch_tanh"  # noqa: B009
                setattr(parent, name, _Packed(layer, dtype, rows, gelu))
                if gelu:
                    parent.activation_fn = nn.Identity()


def adding_product(layer: nn.Linear, rows: int, dtype: torch.dtype) -> Callable[[Tensor, Tensor], Tensor]:
    """A function of `(addend, inputs)` that gives `addend + layer(inputs)`, for a layer with no bias.

    It may be called until the weights change, and gives them no gradient. `rows` is the usual input's.
    """
    weight = layer.weight.detach().to(dtype)
    if weight.device.type != "cpu" or dtype != torch.float32 or not available(dtype):
        return lambda addend, inputs: torch.addmm(addend, inputs, weight.T)
    packed, multiply = _Packed(layer, dtype, rows, gelu=False), _PackedProduct.apply
    return lambda addend, inputs: addend + multiply(inputs, packed, weight)


class _PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, packed: _Packed, weight: Tensor) -> Tensor:
        ctx.weight = weight
        return packed(inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0] @ ctx.weight, None, None


@cache
def available(dtype: torch.dtype) -> bool:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    layer, inputs = nn.Linear(4, 4, device="meta"), (torch.arange(24.0) % 5 - 2).view(2, 3, 4)
    layer.load_state_dict({"weight": torch.eye(4).flip(0), "bias": torch.ones(4)}, assign=True)
    try:
        flipped = _Packed(layer, dtype, 6, gelu=True)(inputs).float()
        rolled = product(inputs[0].to(dtype), torch.eye(4, dtype=dtype).roll(1, 1).T, then="sigmoid").float()
        packs = flipped.allclose(nn.functional.gelu(inputs.flip(-1) + 1, approximate="tanh"), atol=0.02)
        multiplies = rolled.allclose(inputs[0].roll(1, 1).sigmoid(), atol=0.02)
        return packs and multiplies
    except Exception:  # a release of torch can remove or change them in any way
        return False
