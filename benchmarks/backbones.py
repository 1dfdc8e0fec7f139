"""Split a worker's time into decoding, resizing, network and writing, and compare it with the machine's.

Usage: ``python benchmarks/backbones.py FOLDER [--videos N] [--backbones NAME...] [--precisions P...]``.
Times are CPU time on one thread. The machine's rate is that of a large matrix product at the same precision,
timed after every video. A network's rate counts the operations of plain convolutions, so Winograd's
shortcut can take it past 100%. Weights that are not on disk are seeded, which does not change the time.
"""

import argparse
import ctypes
import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from vidcap.artifacts.hdf5 import write_record
from vidcap.artifacts.stages import Source
from vidcap.extractors.backbones.calibration import calibrate
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.int8.openvino_runtime import Int8Runner
from vidcap.extractors.backbones.int8.quantising import Activity
from vidcap.extractors.backbones.loading import build, load_backbone
from vidcap.extractors.backbones.runtime.graph import MAIN, Conv, Dense, Graph, output_shape
from vidcap.extractors.backbones.runtime.torch_runtime import DTYPES, GraphRunner, channels_last
from vidcap.extractors.backbones.settings import NetworkSettings
from vidcap.extractors.backbones.spec import Preprocessing
from vidcap.extractors.backbones.table import BACKBONES
from vidcap.extractors.devices import has_native_bfloat16
from vidcap.extractors.features import FeatureStage
from vidcap.extractors.video.decode import decode
from vidcap.extractors.video.settings import DecodeSettings, Sampling
from vidcap.extractors.weights.download import on_disk
from vidcap.extractors.weights.files import Weights
from vidcap.pipelines.sources.discovery import find_videos

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.networks import save_seeded

PARTS = ("decoding", "resizing", "network", "writing")
SIDE, PRODUCTS = 1536, 4


def timed(function: Callable[..., Any], spent: Counter[str], part: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        start = time.process_time()
        result = function(*arguments)
        spent[part] += time.process_time() - start
        return result

    return call


def matrix_products(precision: str) -> dict[str, Callable[[], object]]:
    """Each way to do PRODUCTS products of square matrices. The fastest counts as the machine's rate."""
    matrix = torch.randn(SIDE, SIDE) / SIDE**0.5
    widen = Conv(torch.rand(SIDE, 3, 1, 1), torch.zeros(SIDE))
    graph = Graph([widen, *(Conv(matrix[..., None, None], torch.zeros(SIDE)) for _ in range(PRODUCTS))], [])
    shape = (1, 3, SIDE // 32, 32)
    inputs = channels_last(torch.rand(shape))
    if precision == "int8":
        activities = [Activity(torch.ones(SIDE), torch.zeros(SIDE))] * len(graph.body)
        unit = Preprocessing(1, (1, 1), "bilinear", (0, 0, 0), (255, 255, 255))
        rounded = Int8Runner(graph, activities, unit, shape, 1)
        return {"OpenVINO": lambda: rounded.maps(inputs)}
    runner, typed = GraphRunner(graph, precision, torch.device("cpu"), shape), matrix.to(DTYPES[precision])
    return {"oneDNN": lambda: runner.maps(inputs), "BLAS": lambda: [typed @ typed for _ in range(PRODUCTS)]}


def operations(name: str, weights: Weights) -> int:
    """Multiplications and additions for one row."""
    spec = BACKBONES[name]
    built = build(spec, weights)
    shape = (1, 3, *([spec.window.length] if spec.kind == "clip" else []), *built.preprocessing.crop)
    if not isinstance(built.network, Graph):
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            built.network.eval().requires_grad_(False)(torch.zeros(shape))
        return counter.get_total_flops()
    total, shapes = 0, {MAIN: shape}
    for step in (*built.network.body, *built.network.head):
        shapes[step.target] = output_shape(step, shapes[step.source])
        if isinstance(step, Conv | Dense):
            total += 2 * step.weight[0].numel() * math.prod(shapes[step.target])
    return total


def measure(
    name: str, weights: Weights, precision: str, sources: list[Source], frames: int, scratch: Path
) -> tuple[list[float], float]:
    """Each part's seconds for one row, and the machine's operations a second."""
    decoding = DecodeSettings()
    calibration = calibrate(name, weights, sources, decoding, threads=1) if precision == "int8" else None
    settings = NetworkSettings(precision=precision, device="cpu")
    backbone = load_backbone(name, weights, settings, device="cpu", threads=1, calibration=calibration)
    spent: Counter[str] = Counter()
    backbone.prepare = timed(backbone.prepare, spent, "resizing")
    backbone.embed = timed(backbone.embed, spent, "network")
    products = matrix_products(precision)

    def process(source: Source, count: int) -> None:
        stage = FeatureStage(backbone, Sampling(frames=count))
        decode(source, [stage], decoding)
        path = Path(tempfile.mkdtemp(dir=scratch)) / "features.h5"
        timed(write_record, spent, "writing")(path, stage.finish(), backbone.provenance)

    for number, source in enumerate([sources[0], *sources]):
        timed(process, spent, "all")(source, frames if number else backbone.batch_size)
        for way, product in products.items():
            timed(product, spent, way)()
        if number == 0:  # which only warmed the kernels up
            spent.clear()
    spent["decoding"] = spent["all"] - sum(spent[part] for part in PARTS)
    rate = len(sources) * PRODUCTS * 2 * SIDE**3 / min(spent[way] for way in products)
    return [spent[part] / (len(sources) * frames) for part in PARTS], rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--videos", type=int, default=2, metavar="N", help="the first N of the folder")
    parser.add_argument("--frames", type=int, default=25, metavar="N")
    parser.add_argument("--backbones", nargs="+", choices=BACKBONES, default=["resnet50", "vgg19", "c3d"])
    usual = ["fp32", *(["bf16"] if has_native_bfloat16() else []), "int8"]
    parser.add_argument("--precisions", nargs="+", choices=("fp32", "bf16", "int8"), default=usual)
    arguments = parser.parse_args()
    sources = [video.source for video in find_videos([arguments.folder]).videos][: arguments.videos]
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # as in a worker
        mallopt(-1, 2**30)
        mallopt(-3, 2**25)
    print(f"{len(sources)} videos, {arguments.frames} rows each. Parts in ms a row, rates in Gop/s.")
    titles = ("precision", *PARTS, "its rate", "machine's", "share")
    print(f"{'backbone':<14}" + "".join(f"{title:>11}" for title in titles))
    for name in arguments.backbones:
        spec = BACKBONES[name]
        with tempfile.TemporaryDirectory() as scratch:
            weights = find_weights(name, on_disk(spec.source) or save_seeded(name, Path(scratch)))
            work = operations(name, weights)
            for precision in (each for each in arguments.precisions if each != "int8" or spec.has_int8):
                parts, machine = measure(name, weights, precision, sources, arguments.frames, Path(scratch))
                rate = work / parts[PARTS.index("network")]
                cells = [precision, *(f"{1000 * part:.2f}" for part in parts)]
                cells += [f"{rate / 1e9:.0f}", f"{machine / 1e9:.0f}", f"{rate / machine:.0%}"]
                print(f"{name:<14}" + "".join(f"{cell:>11}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
