"""A vision tower's attention in oneDNN, a head at a time, for AMD's processors with AVX-512.

There, torch's own attention multiplies at half of float32's rate, and is no quicker in bfloat16.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AttentionInterface

from ....artifacts import packed
from ...devices import is_amd_with_avx512

# oneDNN can follow a product with a sigmoid, but not with an exponential. Far below zero the two are equal,
# and a softmax ignores a shift. So the scores are never stored, nor rounded to bfloat16. float32 ends at
# exp(-87), which leaves every weight that counts, since a row's scores are centred on zero before the shift.
_SHIFT = -64.0


def take_over_attention(tower: Any, dtype: torch.dtype) -> None:
    """`tower` is one of transformers', whose tokens all see each other."""
    if is_amd_with_avx512() and packed.available(dtype):
        AttentionInterface.register("vidcap", _for_transformers)
        tower.config._attn_implementation = "vidcap"


def _for_transformers(
    _layer: object, queries: Tensor, keys: Tensor, values: Tensor, _mask: None, **_: object
) -> tuple[Tensor, None]:
    return attend(queries, keys, values).transpose(1, 2), None


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Scaled dot-product attention. All are (pictures, heads, tokens, width)."""
    centred = (keys - keys.mean(2, keepdim=True)).div_(math.sqrt(keys.shape[3]))
    shift, sums, totals = keys.new_full([keys.shape[2]], _SHIFT), [], []
    heads = (each.contiguous().flatten(0, 1) for each in (queries, centred, values))
    for query, key, value in zip(*heads, strict=True):
        weights = packed.product(query, key, shift, "sigmoid")
        sums.append(packed.product(weights, value.T))
        totals.append(weights.sum(1, keepdim=True))
    total = torch.stack(totals)
    if total.max() > torch.finfo(total.dtype).eps:  # a score is too high for the two to be equal
        return F.scaled_dot_product_attention(queries, keys, values)
    return torch.stack(sums).div_(total).view(queries.shape)
