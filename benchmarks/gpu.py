"""Extraction and training on a GPU, on generated clips and seeded weights, so with no network and no data.

    python benchmarks/gpu.py [--device cuda:0] [--clips 400] [--batches 40]

Extraction is of ResNet-50, as whole processes, against baselines/plain_features.py with its network moved to
the same device. Training is the real trainer at MSVD's shapes, with and without `deterministic`.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from extraction import cosines, seconds
from msvd_shapes import has_bfloat16

from vidcap.artifacts import open_features
from vidcap.captioners.loader import VideoLoader
from vidcap.captioners.models.table import MODELS
from vidcap.captioners.settings import Sizes, TrainSettings
from vidcap.captioners.training.examples import Examples
from vidcap.captioners.training.numerics import repeatable
from vidcap.captioners.training.trainer import Trainer

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.backbones import pictures
from support.networks import save_seeded
from support.tsa_inputs import random_candidates, random_sentences
from support.videos import write_video

SIZES = Sizes(feature_width=2048, vocabulary=5000, longest_caption=45, candidate_width=2048)
# The baseline as it is, but for where its weights come from and where its network runs.
PLAIN = """
import sys, timm
baselines, weights, device, *arguments = sys.argv[1:]
sys.path.insert(0, baselines)
import plain_features
def create(name, create=timm.create_model, **options):
    model = create(name, pretrained_cfg_overlay={"file": weights}, **options).to(device)
    model.register_forward_pre_hook(lambda _, inputs: inputs[0].to(device))
    model.register_forward_hook(lambda _, inputs, output: output.cpu())
    return model
timm.create_model = create
plain_features.main("resnet50.a1_in1k", *arguments)
"""


def extraction(device: str, count: int, folder: Path) -> None:
    (wide,), weights = pictures(1, 240, 920), save_seeded("resnet50", folder)
    clip = write_video(
        folder / "clip.mp4", [wide[:, 2 * at : 2 * at + 320] for at in range(300)]
    ).read_bytes()
    paths = [folder / f"{number}.mp4" for number in range(count)]
    for number, path in enumerate(paths):  # an empty box at the end makes each another file to the cache
        path.write_bytes(clip + b"\0\0\0\x0cfree" + number.to_bytes(4))
    script = sys.executable, "-c", PLAIN, Path(__file__).parent / "baselines", weights, device
    command = Path(sys.executable).with_name("vidcap-extract"), "--weights", f"resnet50={weights}"

    def both(name: str, *clips: Path) -> tuple[float, float]:
        plain = seconds(*script, folder / f"plain-{name}", *clips)
        return plain, seconds(*command, "--device", device, "--cache", folder / name, *clips)

    both("first", paths[0])  # both then find their libraries in memory, and ours has checked the weights
    plain, ours = both("all", *paths)
    theirs = {path.stem: np.load(path) for path in (folder / "plain-all").iterdir()}
    agreement = cosines(open_features(folder / "all", "resnet50"), theirs)
    print(
        f"ResNet-50 on {count} clips of 300 frames: {plain:.1f} s plainly, {ours:.1f} s, "
        f"{plain / ours:.1f}×, at a mean and a least cosine of {agreement}"
    )


def training(name: str, device: str, batches: int) -> None:
    random, spec = np.random.default_rng(0), MODELS[name]
    settings = TrainSettings(**spec.training)
    count, ids = batches * settings.batch_size, [str(number) for number in range(4 * batches)]
    features = {each: random.standard_normal((SIZES.rows, SIZES.feature_width), np.float32) for each in ids}
    video = random_candidates(random, 60, SIZES.candidate_width, (16, 7, 7))
    loader = VideoLoader([features], lambda *_: video, rows=SIZES.rows, memory_bytes=2**32, device=device)
    parsed = random_sentences(random, 3 + random.poisson(4, count), SIZES.vocabulary)
    examples, nothing = (
        Examples(ids, np.arange(count) * len(ids) // count, *parsed),
        Examples([], np.zeros(0, np.int64), [], []),
    )
    model = spec.build(spec.settings_class(), SIZES)
    trainer, rates = (
        Trainer(model, settings, loader, examples, nothing, lambda _: 0.0, bfloat16=has_bfloat16(device)),
        [],
    )
    for deterministic in (True, False, True, False):  # the first two warm the kernels up
        with repeatable(torch.device(device), deterministic):
            start = time.perf_counter()
            trainer.run_epoch()
            rates.append(count / (time.perf_counter() - start))
    print(
        f"{name:>14}: {rates[2]:6.0f} captions/s, and {rates[3] / rates[2]:.2f}× that without `deterministic`"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--clips", type=int, default=400)
    parser.add_argument("--batches", type=int, default=40)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:  # first, while this process leaves an exclusive GPU free
        extraction(given.device, given.clips, Path(folder))
    for name in (name for name, spec in MODELS.items() if not spec.pretrained):
        training(name, given.device, given.batches)


if __name__ == "__main__":
    main()
