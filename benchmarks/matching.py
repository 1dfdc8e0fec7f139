"""Search and fit on a cache with SigLIP's features and captions, and the time of a search of many videos.

    python benchmarks/matching.py CACHE [--split test] [--rows FILE.jsonl...] [--videos 100000]

--rows are tables from `vidcap-caption --to`, whose `score` and fit are compared with each caption's CIDEr-D.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

from vidcap.artifacts.cache import Cache
from vidcap.artifacts.hdf5 import write_record
from vidcap.artifacts.manifests import Manifest, Video
from vidcap.pipelines import evaluate, open_dataset, open_search
from vidcap.pipelines.matching import search
from vidcap.pipelines.matching.space import TextSpace, unit


def quality(given: argparse.Namespace) -> None:
    references = {
        id_: each.captions
        for id_, each in open_dataset(given.cache, features="siglip", split=given.split).items()
    }
    first, searcher = {id_: texts[0] for id_, texts in references.items()}, open_search(given.cache)
    tops = [
        next(each.id for each in searcher.search(text, 1000) if each.id in first) for text in first.values()
    ]
    print(f"The right clip first: {np.mean(np.array(tops) == list(first)):.1%} of {len(first)}")

    ids, areas = list(first), []
    for seed in range(5):
        wrong = np.random.default_rng(seed).choice(ids, round(len(ids) / 10), replace=False).tolist()
        swapped = first | dict(zip(wrong, (first[each] for each in np.roll(wrong, 1)), strict=True))
        fits = {id_: each["fit"] for id_, each in evaluate(swapped, cache=given.cache).videos.items()}
        areas.append(
            np.mean([fits[one] < fits[other] for one in wrong for other in ids if other not in wrong])
        )
    print("AUC with a tenth of the captions swapped:", *(f"{each:.3f}" for each in areas))

    for file in given.rows:
        rows = {row["id"]: row for row in map(json.loads, file.read_text().splitlines())}
        scored = evaluate(
            {id_: rows[id_]["caption"] for id_ in ids}, references, cache=given.cache, meteor=False
        ).videos
        cider = [scored[id_]["CIDEr"] for id_ in ids]
        signs = {"score": [rows[id_]["score"] for id_ in ids], "fit": [scored[id_]["fit"] for id_ in ids]}
        ranks = (f"{name} {stats.spearmanr(values, cider).statistic:.2f}" for name, values in signs.items())
        print(f"{file.name}: Spearman's correlation with CIDEr-D:", *ranks)


def speed(given: argparse.Namespace) -> None:
    """The index is of random vectors, and every video's file is a link to one of a few real ones."""
    real = TextSpace(given.cache, "siglip", None)
    with tempfile.TemporaryDirectory(dir=given.cache.parent) as folder:
        cache, variant, sources = Cache(folder), real.variant, sorted(set(real.contents.values()))
        cache.create()
        cache.add_variant(variant)
        contents = [f"{number:032x}" for number in range(given.videos)]
        for number, content in enumerate(contents):
            os.link(real.cache.path(variant, sources[number % len(sources)]), cache.path(variant, content))
        Manifest(cache).record("videos", {each: Video(each, None, None, "", each) for each in contents})
        vectors = unit(np.random.default_rng(0).standard_normal((given.videos, 768), np.float32))
        write_record(
            cache.folder(variant) / search.INDEX, search._Index(np.array(contents, "S32"), vectors), {}
        )
        start = time.perf_counter()
        searcher, seconds = open_search(folder), [time.perf_counter() - start]
        for text in ("a dog on a skateboard", "someone slices an onion", "a plane lands"):
            start = time.perf_counter()
            searcher.search(text)
            seconds.append(time.perf_counter() - start)
    print(
        f"{given.videos:,} videos: {seconds[0]:.1f} s to open, and searches of",
        *(f"{each:.2f} s" for each in seconds[1:]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--rows", type=Path, nargs="+", default=[])
    parser.add_argument("--videos", type=int, default=100_000)
    given = parser.parse_args()
    quality(given)
    speed(given)


if __name__ == "__main__":
    main()
