"""From a float network and what its activations were seen to do, to integer weights and fixed ranges.

Three things keep the features close to float32's, and none costs anything per frame:

- Channels are evened out. A tensor has one range, so its quiet channels would get few of the 256
  levels. Each is scaled up part of the way to the loudest, and the weights that read it are scaled
  down (as in SmoothQuant; Xiao et al., ICML 2023). ReLU and max pooling let such scales through.
- A kernel's rounding errors are carried from tap to tap, so that they cancel on smooth input.
- The mean error that remains is taken out of the bias (Nagel et al., ICCV 2019).
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..runtime.graph import MAIN, Conv, MaxPool, Step

# Without VNNI, x86 sums two products in 16 bits, which 255 * 64 * 2 just fits. Rounding may add 1 to this.
# It holds on every machine, so that they all compute the same features.
_LARGEST_WEIGHT = 63
_EVENING = 0.55  # 0 leaves the channels as they are, and 1 gives them all the same peak
_QUIETEST = 0.05  # of the loudest channel: one that slept through the calibration may wake
# Above the peaks seen, at the first step and at the last. Clipping hurts far more than coarser levels do,
# and the deeper a layer, the more its peaks depend on the picture and the less its rounding matters.
_HEADROOM = (1.0, 3.0)


@dataclass(frozen=True)
class Activity:
    """One step's output over the calibration frames."""

    peaks: Tensor  # (channels,)
    means: Tensor  # (channels,)


@dataclass(frozen=True)
class QuantisedConv:
    conv: Conv  # with int8 weights and the corrected bias, or as it was but for the scales
    units: Tensor  # (out,): what one integer of each output channel's weights stands for
    limit: float | None  # the output is rounded to 256 levels from 0 to this; None leaves it in float


@dataclass(frozen=True)
class Quantised:
    steps: list[QuantisedConv | MaxPool]
    output_scales: Tensor  # (channels,): the last step's output times these is the float network's


def quantise(body: list[Step], activities: list[Activity], careful: bool = False) -> Quantised:
    """If `careful`, the first step's output is not rounded, and the convolutions that read it stay in float.

    A dark or bright frame's little contrast would be lost there. In ResNet-50 they are 1.6% of the work.
    """
    unrounded: set[str] = set()  # slots
    scales = _channel_scales(body, activities)
    # Each slot's scales, and the means of its scaled channels.
    slots = {MAIN: (torch.ones(3), torch.zeros(3))}
    steps: list[QuantisedConv | MaxPool] = []
    headrooms = torch.linspace(*_HEADROOM, len(body)).tolist()
    for step, activity, scale, headroom in zip(body, activities, scales, headrooms, strict=True):
        if isinstance(step, Conv):
            make = _float_conv if step.source in unrounded else _integer_conv
            conv, units = make(step, *slots[step.source], scale)
            (unrounded.add if careful and step is body[0] else unrounded.discard)(step.target)
            # Shortcuts and the last map are read by no convolution, and so stay exact.
            rounded = step.relu and step is not body[-1] and step.target not in unrounded
            limit = max(float((activity.peaks / scale).max()) * headroom, 1e-6)
            steps.append(QuantisedConv(conv, units, limit if rounded else None))
        else:
            assert isinstance(step, MaxPool)
            steps.append(step)
        slots[step.target] = scale, activity.means / scale
    return Quantised(steps, scales[-1])


def _channel_scales(body: list[Step], activities: list[Activity]) -> list[Tensor]:
    """What each step's output is divided by. Outputs that are added together, or pooled, must share it."""
    groups: list[int] = []
    group_in: dict[str, int] = {}
    shares: dict[int, Tensor] = {}
    for position, (step, activity) in enumerate(zip(body, activities, strict=True)):
        joined = step.add if isinstance(step, Conv) else MAIN
        group = group_in[step.target] = position if joined is None else group_in[joined]
        groups.append(group)
        share = shares.setdefault(group, torch.full_like(activity.peaks, _QUIETEST))
        if isinstance(step, Conv) and step.relu:
            shares[group] = share.maximum(activity.peaks / activity.peaks.max().clamp(min=1e-12))
    return [shares[group] ** _EVENING for group in groups]


def _float_conv(step: Conv, in_scales: Tensor, _in_means: Tensor, out_scales: Tensor) -> tuple[Conv, Tensor]:
    weight = (step.weight.flatten(2) * in_scales[:, None]).view(step.weight.shape)
    return replace(step, weight=weight, bias=step.bias / out_scales), 1 / out_scales


def _integer_conv(step: Conv, in_scales: Tensor, in_means: Tensor, out_scales: Tensor) -> tuple[Conv, Tensor]:
    weight = step.weight.flatten(2) * in_scales[:, None]  # (out, in, taps)
    units = (weight.abs().amax((1, 2)) / _LARGEST_WEIGHT).clamp(min=1e-12)
    exact = weight.div_(units[:, None, None]).cumsum_(2)
    rounded = exact.round()
    bias = step.bias + units * ((exact[..., -1] - rounded[..., -1]) @ in_means)
    integers = rounded.diff(dim=2, prepend=torch.zeros_like(rounded[..., :1])).to(torch.int8)
    conv = replace(step, weight=integers.view(step.weight.shape), bias=bias / out_scales)
    return conv, units / out_scales
