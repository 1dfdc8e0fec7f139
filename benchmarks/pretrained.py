"""The pretrained captioner: captioning against the plain script, packed training, and a loaded one's calls.

    python benchmarks/pretrained.py captioning VIDEOS REFERENCES... [--clips 40]
    python benchmarks/pretrained.py training CACHE [--clips 3]
    python benchmarks/pretrained.py calls RUN|smolvlm2 VIDEOS [--calls 500]

Times are wall time on all cores.
"""

import argparse
import itertools
import json
import logging
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import torch
from extraction import seconds

from vidcap.captioners.batches import CaptionBatch, VideoBatch
from vidcap.captioners.models.table import MODELS
from vidcap.captioners.models.vlm.settings import VlmSettings
from vidcap.captioners.settings import Sizes
from vidcap.captioners.training.numerics import keep_freed_memory
from vidcap.extractors.backbones.backbone import Backbone
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.devices import has_native_bfloat16
from vidcap.parsing.pretrained_tokenizer import PretrainedTokenizer
from vidcap.pipelines import evaluate, load_captioner, open_dataset
from vidcap.pipelines.captioning import trained_model
from vidcap.pipelines.stages import records


def captioning(arguments: argparse.Namespace) -> None:
    """Whole processes, on the first clips of the references that VIDEOS holds."""
    logging.getLogger("vidcap").setLevel(logging.ERROR)  # the scorer's notes would bury the results
    paths = {path.stem: path for path in sorted(arguments.videos.iterdir())}
    known = evaluate(dict.fromkeys(paths, "a clip"), arguments.references, meteor=False).predictions
    clips = [path for id_, path in paths.items() if id_ in known][: arguments.clips]
    with tempfile.TemporaryDirectory() as folder:
        out, config = Path(folder, "out.json"), Path(folder, "config.toml")
        plain = seconds(sys.executable, Path(__file__).parent / "baselines/plain_vlm.py", out, *clips)

        def report(name: str, taken: float, captions: dict[str, str] | Path) -> None:
            cider = 100 * evaluate(captions, arguments.references, meteor=False).corpus["CIDEr"]
            print(f"{name:>24}: {taken:5.1f} s, {plain / taken:.2f}×, CIDEr-D {cider:.1f}", flush=True)

        report("plain_vlm.py", plain, out)
        for precision in ["fp32", "bf16"][: 1 + has_native_bfloat16()]:
            for name, sampling in (("three frames", "frames = 3\ncentred = true"), ("defaults", "")):
                config.write_text(f'[network]\nprecision = "{precision}"\n[sampling]\n{sampling}')
                table = Path(folder, f"{precision} {name}.jsonl")
                command = Path(sys.executable).with_name("vidcap-caption"), "smolvlm2", *clips
                taken = seconds(*command, "--config", config, "--to", table)
                rows = map(json.loads, table.read_text().splitlines())
                report(f"{precision}, {name}", taken, {row["id"]: row["caption"] for row in rows})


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

    def step_seconds(videos: VideoBatch, sentences: list[list[int]]) -> float:
        start, captions = time.perf_counter(), CaptionBatch.of(sentences, tokens=tokenizer.special)
        index = torch.zeros(len(sentences), dtype=torch.int64)
        model.loss(model.encode(videos), captions, index).captions.sum().backward()
        return time.perf_counter() - start

    step_seconds(VideoBatch(torch.zeros(1, rows, width)), [tokenizer.encode("warm up")])
    packed, plain, count = 0.0, 0.0, 0
    for example in examples:
        videos = VideoBatch(torch.from_numpy(example.features)[None])
        sentences = list(map(tokenizer.encode, example.captions[: spec.training["captions_per_video"]]))
        packed += step_seconds(videos, sentences)
        plain += sum(step_seconds(videos, [each]) for each in sentences)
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
    part = parts.add_parser("captioning")
    part.add_argument("videos", type=Path)
    part.add_argument("references", type=Path, nargs="+")
    part.add_argument("--clips", type=int, default=40)
    part.set_defaults(measure=captioning)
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
