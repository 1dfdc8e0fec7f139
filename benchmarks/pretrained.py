"""The pretrained captioner: packed training against one caption at a time, and a loaded captioner's calls.

    python benchmarks/pretrained.py training CACHE [--clips 3]
    python benchmarks/pretrained.py calls RUN|smolvlm2 VIDEOS [--calls 500]

Times are wall time on all cores.
"""

import argparse
import itertools
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import torch

from vidcap.captioners.batches import CaptionBatch, VideoBatch
from vidcap.captioners.models.table import MODELS
from vidcap.captioners.models.vlm.settings import VlmSettings
from vidcap.captioners.settings import Sizes
from vidcap.captioners.training.numerics import keep_freed_memory
from vidcap.extractors.backbones.backbone import Backbone
from vidcap.extractors.backbones.finding import find_weights
from vidcap.parsing.pretrained_tokenizer import PretrainedTokenizer
from vidcap.pipelines import load_captioner, open_dataset
from vidcap.pipelines.captioning import trained_model
from vidcap.pipelines.stages import records


def training(arguments: argparse.Namespace) -> None:
    """Forward and backward. The baseline is the same network, with logits only where it has targets."""
    keep_freed_memory()
    spec, dataset = MODELS["vlm"], open_dataset(arguments.cache, features="smolvlm2", split="train")
    tokenizer = PretrainedTokenizer.at(Path(find_weights("smolvlm2").path))()
    examples = list(itertools.islice(dataset.values(), arguments.clips))
    rows, width = examples[0].features.shape
    model = spec.build(
        VlmSettings(), Sizes(width, len(tokenizer), 50, rows, tokens=tokenizer.special), tokenizer
    )

    def seconds(videos: VideoBatch, sentences: list[list[int]]) -> float:
        start, captions = time.perf_counter(), CaptionBatch.of(sentences, tokens=tokenizer.special)
        index = torch.zeros(len(sentences), dtype=torch.int64)
        model.loss(model.encode(videos), captions, index).captions.sum().backward()
        return time.perf_counter() - start

    seconds(VideoBatch(torch.zeros(1, rows, width)), [tokenizer.encode("warm up")])
    packed, plain, count = 0.0, 0.0, 0
    for example in examples:
        videos = VideoBatch(torch.from_numpy(example.features)[None])
        sentences = list(map(tokenizer.encode, example.captions[: spec.training["captions_per_video"]]))
        packed += seconds(videos, sentences)
        plain += sum(seconds(videos, [each]) for each in sentences)
        count += len(sentences)
    print(
        f"Captions a second: {count / plain:.2f} singly, {count / packed:.2f} packed, {plain / packed:.1f}×"
    )


def calls(arguments: argparse.Namespace) -> None:
    """A call's own work is the time inside its decoding, its backbones and its search."""
    spent, running = Counter[str](), set[str]()

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*given: Any, **named: Any) -> Any:
            if part in running:  # a backbone may be called during decoding
                return function(*given, **named)
            running.add(part)
            start, result = time.perf_counter(), function(*given, **named)
            spent[part] += time.perf_counter() - start
            running.remove(part)
            return result

        return wrapper

    for owner, name in ((records, "decode"), (Backbone, "embed"), (trained_model, "candidates")):
        setattr(owner, name, timed("work", getattr(owner, name)))
    caption, paths = timed("calls", load_captioner(arguments.run).caption), sorted(arguments.videos.iterdir())
    caption(paths[0])
    spent.clear()
    megabytes = []
    for path in itertools.islice(itertools.cycle(paths), arguments.calls):
        caption(path)
        megabytes.append(psutil.Process().memory_info().rss >> 20)
    print(
        f"{spent['calls'] / arguments.calls:.3f} s a call, {spent['calls'] / spent['work']:.3f}× its own work"
    )
    fifth = max(1, arguments.calls // 5)
    print(
        "Most MB in each fifth:", *(max(megabytes[at : at + fifth]) for at in range(0, len(megabytes), fifth))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(required=True)
    part = parts.add_parser("training")
    part.add_argument("cache", type=Path)
    part.add_argument("--clips", type=int, default=3)
    part.set_defaults(measure=training)
    part = parts.add_parser("calls")
    part.add_argument("run")
    part.add_argument("videos", type=Path)
    part.add_argument("--calls", type=int, default=500)
    part.set_defaults(measure=calls)
    arguments = parser.parse_args()
    arguments.measure(arguments)


if __name__ == "__main__":
    main()
