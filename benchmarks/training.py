"""Training speed at MSVD's shapes: TDConvED against plain PyTorch, and against MP-LSTM.

    python benchmarks/training.py sents_train_lc_nopunc.txt [--width 2048] [--rounds 3] [--device cpu]

Ours is the real trainer, with dropout, clipping and averaged weights, and reads every batch from a cache's
files. The baseline, baselines/plain_training.py, has none of those. Times are wall time on all cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
import torch
from msvd_shapes import VOCABULARY, MsvdShapes, has_bfloat16

from vidcap.artifacts import open_features
from vidcap.captioners.training.numerics import keep_freed_memory, repeatable
from vidcap.captioners.training.trainer import Trainer
from vidcap.pipelines.commands import cache as cache_command

BASELINE = Path(__file__).parent / "baselines" / "plain_training.py"
WARM_UP = 2  # batches, as in the baseline


def rate(trainer: Trainer, device: str) -> float:
    marks: list[tuple[float, int]] = []
    with repeatable(torch.device(device)):
        trainer.run_epoch(lambda captions: marks.append((time.perf_counter(), captions)))
    return sum(captions for _, captions in marks[WARM_UP:]) / (marks[-1][0] - marks[WARM_UP - 1][0])


def compare_speed(arguments: argparse.Namespace, folder: Path) -> None:
    shapes, device = MsvdShapes(arguments.captions, arguments.width), arguments.device
    np.savez(folder / "features.npz", **shapes.features())
    cache_command.main(["import", str(folder / "cache"), str(folder / "features.npz"), "--name", "made"])
    features = open_features(folder / "cache", "made")
    plain = [sys.executable, *map(str, (BASELINE, arguments.captions, arguments.width, VOCABULARY, device))]
    precisions = ["fp32", "bf16"] if has_bfloat16(device) else ["fp32"]

    rates = defaultdict(list)
    for _ in range(arguments.rounds):  # in turns, so that a slow spell of the machine falls on all
        rates["plain", "fp32"].append(float(subprocess.run(plain, check=True, stdout=subprocess.PIPE).stdout))
        for precision in precisions:
            for name in ("tdconved", "mp-lstm"):
                batches = WARM_UP + arguments.batches
                trainer = shapes.trainer(name, features, batches, device, precision == "bf16")
                rates[name, precision].append(rate(trainer, device))

    middle = {key: median(each) for key, each in rates.items()}
    print(f"Captions a second on {device}, {torch.get_num_threads()} threads, {arguments.width} wide:")
    for (name, precision), each in rates.items():
        line = f"{name:>9} {precision}: {median(each):7.1f} ({min(each):.1f} to {max(each):.1f})"
        if name == "tdconved":
            line += f", {median(each) / middle['plain', 'fp32']:.2f}× plain"
            line += f", {median(each) / middle['mp-lstm', precision]:.2f}× mp-lstm"
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("captions", type=Path, help="lines of an id and a caption")
    for name, default in (("width", 2048), ("rounds", 3), ("batches", 40)):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        compare_speed(arguments, Path(folder))


if __name__ == "__main__":
    main()
