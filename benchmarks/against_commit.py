"""This checkout's commands against an earlier commit's, as whole processes.

python benchmarks/against_commit.py DATA 9fde4b9

DATA holds msrvtt/videos, msrvtt/features, msrvtt/videodatainfo_800.json and clips.csv.
The two versions run at the same time, each on a core of its own, and swap cores every round. One after
the other, a shared machine's drift would hide a difference of a few percent. Linux only.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMAND = "import sys; from vidcap.pipelines.commands.{} import main; sys.exit(main())"
TRACK = """
import sys
from vidcap.extractors import read_frames
from vidcap.trajectories import cluster, track
for path in sys.argv[1:]:
    cluster(track(read_frames(path, "all")))
"""


def seconds(source: Path, folder: Path, script: str, *arguments: object, core: int | None = None) -> float:
    """`source` is a folder in which `vidcap` leads to one version's packages."""
    start, pinned = time.perf_counter(), [] if core is None else ["taskset", "-c", str(core)]
    subprocess.run(
        [
            *pinned,
            sys.executable,
            "-c",
            script,
            *(str(each).replace("{out}", str(source / "out")) for each in arguments),
        ],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(source)},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start


def both_versions(commit: str, folder: Path) -> tuple[Path, Path]:
    """The commit's `source`, and this checkout's."""
    old, new = folder / "old", folder / "new"
    subprocess.run(["git", "-C", ROOT, "archive", "-o", folder / "old.tar", commit], check=True)
    shutil.unpack_archive(folder / "old.tar", old / "vidcap")
    new.mkdir()
    (new / "vidcap").symlink_to(ROOT)
    return old, new


def jobs(data: Path) -> dict[str, list[object]]:
    videos = sorted((data / "msrvtt/videos").iterdir())
    extract, train = COMMAND.format("extract"), COMMAND.format("train")
    once = ["--epochs", 1, "--no-meteor", "--out", "{out}"]
    return {
        "--help": [extract, "--help"],
        "ResNet-50, 8 clips": [extract, *videos[:8], "--cache", "{out}"],
        "Tracks and clusters, 8 clips": [TRACK, *videos[:8]],
        "All trajectories, 2 clips": [
            extract,
            *videos[:2],
            "--features",
            "resnet18",
            "--trajectories",
            "--cache",
            "{out}",
        ],
        "tdconved, an epoch": [train, "c800", "--config", "rows.toml", *once],
        "mp-lstm, an epoch": [train, "c800", "--model", "mp-lstm", *once],
        "tsa-ed, an epoch": [train, "few", "--model", "tsa-ed", *once],
        "Self-critical, an epoch": [train, "few", "--init", "start", "--self-critical", *once],
    }


def prepare(source: Path, folder: Path, data: Path) -> None:
    """The caches and the run that both versions train from."""
    cache, extract, train = map(COMMAND.format, ("cache", "extract", "train"))
    (folder / "rows.toml").write_text("[train]\nrows = 5\n")
    seconds(source, folder, cache, "import", "c800", data / "msrvtt/features", "--name", "vgg")
    labels = json.loads((data / "msrvtt/videodatainfo_800.json").read_bytes())
    (folder / "quarter.json").write_text(json.dumps(labels | {"sentences": labels["sentences"][::4]}))
    seconds(source, folder, extract, "--cache", "c800", "--captions", "quarter.json")
    few = [
        *sorted((data / "msrvtt/videos").iterdir())[:12],
        "--captions",
        data / "clips.csv",
        "--cache",
        "few",
    ]
    seconds(source, folder, extract, *few, "--features", "resnet18", "--trajectories", "--transitions")
    seconds(source, folder, train, "few", "--epochs", 3, "--no-meteor", "--out", "start")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("commit")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the jobs' names")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, data = Path(scratch), arguments.data.resolve()
        old, new = both_versions(arguments.commit, folder)
        prepare(old, folder, data)
        for source in (old, new):  # so that neither pays for compiling
            seconds(source, folder, *jobs(data)["All trajectories, 2 clips"])
            shutil.rmtree(source / "out")
        print(f"{'job':30}{arguments.commit:>10}{'now':>10}  ratio of the means (range by round)")
        for name, job in jobs(data).items():
            if not any(part in name for part in arguments.only):
                continue
            taken: dict[Path, list[float]] = {old: [], new: []}
            for number in range(arguments.rounds):
                cores = sorted(os.sched_getaffinity(0))[:2][:: 1 if number % 2 else -1]
                with ThreadPoolExecutor(2) as pool:
                    both = [
                        pool.submit(seconds, source, folder, *job, core=core)
                        for source, core in zip(taken, cores, strict=True)
                    ]
                for source, future in zip(taken, both, strict=True):
                    taken[source].append(future.result())
                    shutil.rmtree(source / "out", ignore_errors=True)
            before, now = map(statistics.fmean, taken.values())
            ratios = [ours / theirs for theirs, ours in zip(*taken.values(), strict=True)]
            spread = f"({min(ratios):.3f} to {max(ratios):.3f})"
            print(f"{name:30}{before:10.2f}{now:10.2f}  {now / before:.3f} {spread}", flush=True)


if __name__ == "__main__":
    main()
