"""What int8 features cost a captioner: their cosine to the usual ones, and CIDEr-D from each.

Usage: ``python benchmarks/int8_quality.py CACHE RUN...``, with runs trained on that cache's ResNet-50
features. The validation and test videos are extracted again in int8, and each run captions them from
both. So it measures captioning from int8 with a model trained without it, which a model trained on int8
features is spared.
"""

import argparse
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from vidcap.artifacts import open_features
from vidcap.captioners.loader import VideoLoader
from vidcap.captioners.metrics import score
from vidcap.captioners.search import search_videos
from vidcap.pipelines import extract
from vidcap.pipelines.dataset.corpus import open_corpus
from vidcap.pipelines.runs.folder import RunFolder

BACKBONE = "resnet50"


def captions(run: str, features: Mapping[str, np.ndarray], ids: list[str]) -> dict[str, str]:
    """`vidcap-caption` rightly refuses features other than the run's, so this goes beneath it."""
    about, tensors = RunFolder(run).read()
    loader = VideoLoader([features], None, rows=about.sizes.rows, memory_bytes=2**28, device="cpu")
    found = search_videos(about.build(tensors).eval(), loader, ids, about.search)
    return {video: about.tokenizer.decode(best.tokens) for video, (best,) in found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache")
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--int8-cache", type=Path, help="keep the int8 features here, for another time")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    corpus = open_corpus(arguments.cache, [BACKBONE])
    ids = sorted(video for video, split in corpus.splits.items() if split != "train")
    paths = [corpus.inputs.manifest.videos[video].path for video in ids]
    training = [
        corpus.inputs.manifest.videos[video].path for video in sorted(corpus.splits.keys() - set(ids))
    ]
    usual = {video: corpus.inputs.features[0][video] for video in ids}
    with tempfile.TemporaryDirectory() as scratch:
        cache = arguments.int8_cache or Path(scratch) / "cache"
        options = {"features": [BACKBONE], "precision": "int8", "device": "cpu", "workers": arguments.workers}
        # The cache keeps its first calibration, so no scored video has a part in it.
        extract(training[:: max(1, len(training) // 16)], cache=cache, **options)
        extract(paths, cache=cache, **options)
        stored = open_features(cache, BACKBONE)
        rounded = {video: stored[Path(path).stem] for video, path in zip(ids, paths, strict=True)}
    a, b = (torch.from_numpy(np.concatenate(list(side.values()))) for side in (usual, rounded))
    cosines = torch.cosine_similarity(a, b)
    print(f"{len(ids)} videos; cosine: mean {cosines.mean():.4f}, least {cosines.min():.4f}")
    references = {video: corpus.captions[video] for video in ids}
    differences = []
    for run in arguments.runs:
        before, after = (captions(run, features, ids) for features in (usual, rounded))
        scores = [score(side, references, meteor=False).videos for side in (before, after)]
        cider = 100 * np.array([[side[video]["CIDEr"] for video in ids] for side in scores])
        differences.append(cider[1] - cider[0])
        same = sum(before[video] == after[video] for video in ids)
        print(
            f"{run}: CIDEr-D {cider[0].mean():.1f}, from int8 {cider[1].mean():.1f}; {same} captions the same"
        )
    change = np.mean(differences, axis=0)
    low, high = np.percentile(
        np.random.default_rng(0).choice(change, (10_000, len(ids))).mean(1), (2.5, 97.5)
    )
    print(f"change {change.mean():+.1f}; 95% bootstrap interval over videos {low:+.1f} to {high:+.1f}")


if __name__ == "__main__":
    main()
