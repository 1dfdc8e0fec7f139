"""How the test score grows with the number of labelled clips, as a table and as the manual's plot.

    python benchmarks/labels.py CACHE RUNS [--clips 20 80 320] [--seeds 0] [--plot FILE.svg]

CACHE holds `smolvlm2` and `resnet50` features. Each smaller set of training clips is part of the larger.
A run that is finished in the folder RUNS is not trained again.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from vidcap.artifacts.cache import Cache
from vidcap.pipelines import caption, evaluate, open_dataset, train
from vidcap.pipelines.upkeep.removing import Removal

FEATURES = {"vlm": "smolvlm2", "tdconved": "resnet50"}
COLOURS = {"vlm": "#0072b2", "tdconved": "#d55e00"}


def untrained(cache: Path, runs: Path) -> float:
    if not (file := runs / "untrained.json").exists():
        file.write_text(json.dumps(caption("smolvlm2", cache=cache, split="test").captions, indent=1))
    references = {
        id_: each.captions for id_, each in open_dataset(cache, features="smolvlm2", split="test").items()
    }
    return evaluate(json.loads(file.read_text()), references, meteor=False).corpus["CIDEr"]


def trained(cache: Path, runs: Path, model: str, clips: int, seed: int) -> float:
    if not ((run := runs / f"{model}-{clips}-{seed}") / "run.json").exists():
        ids = sorted(open_dataset(cache, features=FEATURES[model], split="train"))
        random.Random(0).shuffle(ids)
        with tempfile.TemporaryDirectory(dir=cache.parent) as folder:
            part = shutil.copytree(cache, Path(folder, "cache"), copy_function=os.link)
            Removal(Cache.open(part), videos=ids[clips:]).apply()
            train(part, model=model, features=FEATURES[model], seed=seed, out=run, meteor=False)
    return json.loads((run / "metrics.json").read_text())["test"]["CIDEr"]


def plot(scores: dict[str, dict[int, float]]) -> str:
    sizes = sorted({clips for each in scores.values() for clips in each})
    top = 40 * (int(max(max(each.values()) for each in scores.values())) // 40 + 1)
    across = {clips: 90 + 340 * place // (len(sizes) - 1) for place, clips in enumerate(sizes)}

    def down(score: float) -> int:
        return round(250 - 220 * score / top)

    def text(x: int, y: int, words: object, more: str = "") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="middle" {more}>{words}</text>'

    parts = ['<rect width="540" height="300" fill="white"/>', text(260, 292, "labelled training clips")]
    parts += [text(80, 16, "test CIDEr-D × 100"), *(text(x, 270, clips) for clips, x in across.items())]
    for level in range(0, top + 1, 40):
        parts += [f'<path d="M55 {down(level)}H455" stroke="#ddd"/>', text(35, down(level) + 4, level)]
    for model, by_clips in scores.items():
        points, colour = [(across[clips], down(score)) for clips, score in by_clips.items()], COLOURS[model]
        line = " ".join(f"{x},{y}" for x, y in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        for (x, y), score in zip(points, by_clips.values(), strict=True):
            parts += [f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>', text(x, y - 10, f"{score:.1f}")]
        parts.append(text(490, points[-1][1] + 4, model, f'fill="{colour}" font-weight="bold"'))
    style = 'viewBox="0 0 540 300" width="540" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {style}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--clips", type=int, nargs="+", default=[20, 80, 320])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--models", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    given.runs.mkdir(parents=True, exist_ok=True)
    scores: dict[str, dict[int, float]] = {}
    for model in given.models:
        scores[model] = {0: 100 * untrained(given.cache, given.runs)} if model == "vlm" else {}
        for clips in given.clips:
            each = [trained(given.cache, given.runs, model, clips, seed) for seed in given.seeds]
            scores[model][clips] = 100 * statistics.mean(each)
        print(model, {clips: round(score, 1) for clips, score in scores[model].items()})
    if given.plot:
        given.plot.write_text(plot(scores))


if __name__ == "__main__":
    main()
