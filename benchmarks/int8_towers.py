"""Would int8 pay for SigLIP's and SmolVLM2's towers on this processor? vidcap does not offer it for them.

Usage: ``python benchmarks/int8_towers.py FOLDER [--videos N]``, on each video's middle frame and one thread.
The dense layers run in oneDNN's int8, with a scale for each token and for each output channel. Attention
stays as it is. The baseline is the tower at its default precision, and the two take turns.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vidcap.captioners.training.numerics import keep_freed_memory
from vidcap.extractors import read_frames
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.loading import build, load_backbone
from vidcap.extractors.backbones.runtime.attention import take_over_attention
from vidcap.extractors.backbones.runtime.torch_runtime import DTYPES, ModuleRunner
from vidcap.extractors.backbones.settings import NetworkSettings
from vidcap.pipelines.sources.discovery import find_videos

_onednn: Any = torch.ops.onednn
_LARGEST_WEIGHT = 63  # so that a processor without VNNI does not overflow


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype  # of the outputs, and so of the attention
        units = layer.weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        integers = (layer.weight / units[:, None]).round().to(torch.int8)
        packed = _onednn.qlinear_prepack(integers, [1024, layer.in_features])
        self._weight, self._bias = (packed, units, torch.zeros(len(units), dtype=torch.int64)), layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        scales = inputs.abs().amax(-1, keepdim=True).float().clamp(min=1e-12) / 127
        levels = (inputs / scales).add_(128.5).to(torch.uint8)
        product = _onednn.qlinear_pointwise(
            levels, 1.0, 128, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product.mul_(scales).add_(self._bias).to(self._dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--videos", type=int, default=4, metavar="N", help="the first N of the folder")
    given = parser.parse_args()
    keep_freed_memory()
    paths = [video.source.path for video in find_videos([given.folder]).videos][: given.videos]
    frames = [clip[len(clip) // 2].copy() for clip in (read_frames(path, 3) for path in paths)]
    for name in ("siglip", "smolvlm2"):
        weights = find_weights(name)
        usual = load_backbone(name, weights, NetworkSettings(), device="cpu", threads=1)
        precision = usual.provenance["precision"]
        network: Any = build(usual.spec, weights).network
        for parent in list(network.tower.encoder.modules()):
            for child, layer in list(parent.named_children()):
                if type(layer) is nn.Linear:
                    setattr(parent, child, Int8Linear(layer, DTYPES[precision]))
        take_over_attention(network.tower, DTYPES[precision])
        towers = {
            "usual": usual,
            "int8": replace(usual, runner=ModuleRunner(network, precision, usual.device)),
        }
        seconds, cosines = Counter[str](), []
        for number, frame in enumerate([frames[0], *frames]):
            window, rows = [usual.prepare(frame)], []
            for way, tower in towers.items():
                start = time.process_time()
                rows.append(torch.from_numpy(tower.embed([window])))
                seconds[way] += (time.process_time() - start) * bool(number)  # the first warms up
            cosines.append(float(torch.cosine_similarity(*rows)))
        print(
            f"{name}: int8 is {seconds['usual'] / seconds['int8']:.2f}× as fast as {precision}, "
            f"at a mean cosine of {np.mean(cosines[1:]):.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
