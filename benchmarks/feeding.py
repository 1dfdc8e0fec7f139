"""How training is fed from a cache, against an earlier commit. Whole processes, in turns, on all cores.

    python benchmarks/feeding.py large sents_train_lc_nopunc.txt 9fde4b9 [--videos 10000]
    python benchmarks/feeding.py tsa-ed DATA 9fde4b9 [--copies 50]

`large` has generated features of 25 × 2,048, with 20 of the file's captions each. It gives the time to the
first step, and TDConvED's speed with a tenth of the features in memory.
`tsa-ed` has four real clips with ResNet-50 maps, each under many names, so that the maps are read as a whole
set's would be. It gives the speed and the loss of the first steps.
"""

import argparse
import itertools
import json
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
from against_commit import COMMAND, both_versions, seconds

from vidcap.pipelines.sources.content import path_hash

# Leaves after so many steps, with each step's time and objective in steps.json.
STEPS = """
import json, os, sys, time, torch
from vidcap.pipelines.commands.train import main
wanted, steps, backward = int(sys.argv.pop(1)), [], torch.Tensor.backward
def watched(loss):
    steps.append((time.perf_counter(), loss.item()))
    if len(steps) == wanted:
        json.dump(steps, file := open("steps.json", "w")), file.close(), os._exit(0)
    backward(loss)
torch.Tensor.backward = watched
main()
"""
# Otherwise the first steps would read from files, however much memory they had.
READ_ALL_FIRST = "from vidcap.pipelines.training import videos; videos._SAMPLED_VIDEOS = 10**9"


def steps(source: Path, count: int, *arguments: object, code: str = STEPS) -> tuple[float, float]:
    """Steps a second, and their mean objective. The first third warm up."""
    seconds(source, source.parent, code, count, "cache", "--out", "run", "--overwrite", *arguments)
    times, losses = np.array(json.loads((source.parent / "steps.json").read_text()))[count // 3 :].T
    return (len(times) - 1) / (times[-1] - times[0]), losses.mean()


def large(given: argparse.Namespace, folder: Path, old: Path, new: Path) -> None:
    random, texts = np.random.default_rng(0), itertools.cycle(given.data.read_text().splitlines())
    (folder / "features").mkdir()
    for number in range(given.videos):
        np.save(folder / f"features/v{number}.npy", random.random((25, 2048), np.float32))
    lines = (f"v{at // 20} {next(texts).split(maxsplit=1)[1]}\n" for at in range(20 * given.videos))
    (folder / "captions.txt").write_text("".join(lines))
    seconds(old, folder, COMMAND.format("cache"), "import", "cache", "features", "--name", "made")
    seconds(old, folder, COMMAND.format("extract"), "--cache", "cache", "--captions", "captions.txt")
    for _ in range(given.rounds):
        before, now = (
            seconds(each, folder, STEPS, 1, "cache", "--out", "run", "--overwrite") for each in (old, new)
        )
        print(
            f"To the first step: {before:.1f} s before, {now:.1f} s now, {now / before:.2f} of it", flush=True
        )
    (folder / "tenth.toml").write_text(
        f"[train]\nmemory_megabytes = {given.videos * 25 * 2048 * 4 // 10 >> 20}"
    )
    rates = [
        [steps(new, 90, *more, code=READ_ALL_FIRST + STEPS)[0] for more in ([], ["--config", "tenth.toml"])]
        for _ in range(given.rounds)
    ]
    print(
        "With a tenth in memory, the share of the speed:", *(f"{capped / free:.2f}" for free, capped in rates)
    )


def tsa_ed(given: argparse.Namespace, folder: Path, old: Path, new: Path) -> None:
    clips, extract = sorted((given.data / "msvd/videos").iterdir())[:4], COMMAND.format("extract")
    stages = "--cache", "cache", "--features", "resnet50", "--trajectories"
    seconds(old, folder, extract, *clips, *stages)
    (folder / "copies").mkdir()
    for number, clip in enumerate(clips * given.copies):  # other bytes at the end make it another video
        (copy := folder / f"copies/vid{number + 1}.avi").write_bytes(clip.read_bytes() + number.to_bytes(4))
        for artifact in list(folder.glob(f"cache/artifacts/*/{path_hash(str(clip))[:32]}.h5")):
            shutil.copy(artifact, artifact.with_stem(path_hash(str(copy))[:32]))
    lines = (given.data / "msvd/sents_train_lc_nopunc.txt").read_text().splitlines()
    (folder / "captions.txt").write_text("\n".join(lines[: 40 * len(clips) * given.copies : 2]))
    seconds(old, folder, extract, "copies", *stages, "--captions", "captions.txt", "--transitions")
    for precision in given.precisions:
        rounds = [
            [steps(each, 45, "--model", "tsa-ed", "--precision", precision) for each in (old, new)]
            for _ in range(given.rounds)
        ]
        ratio = statistics.fmean(now[0] / before[0] for before, now in rounds)
        before, now = rounds[-1]
        print(
            f"{precision}: {30 * before[0]:.0f} and {30 * now[0]:.0f} captions/s, {ratio:.2f}×; "
            f"objective {before[1]:.4f} and {now[1]:.4f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("large", "tsa-ed"))
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("commit")
    for name, default in (("videos", 10_000), ("copies", 50), ("rounds", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--precisions", nargs="+", default=["auto", "fp32"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (large if given.part == "large" else tsa_ed)(
            given, Path(scratch), *both_versions(given.commit, Path(scratch))
        )


if __name__ == "__main__":
    main()
