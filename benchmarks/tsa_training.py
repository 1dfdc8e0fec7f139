"""Time TSA-ED's training against its plain twin, which takes one sentence and one transition at a time.

Usage: ``python benchmarks/tsa_training.py [--batches N]``. Both have the default model, objective, batch
size, clipping and optimiser, and random inputs at MSVD's shapes. The batched model runs in the real
trainer, which also averages the weights. Times are CPU time on one thread.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from vidcap.captioners.loader import VideoLoader
from vidcap.captioners.models.table import model_spec
from vidcap.captioners.settings import Sizes, TrainSettings
from vidcap.captioners.training.examples import Examples
from vidcap.captioners.training.numerics import keep_freed_memory, repeatable, trains_faster_in_bfloat16
from vidcap.captioners.training.trainer import Trainer
from vidcap.extractors.devices import has_native_bfloat16

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.plain_tsa import plain_losses
from support.tsa_inputs import random_candidates, random_sentences

SIZES = Sizes(feature_width=2048, vocabulary=5000, longest_caption=45, candidate_width=2048)
CLUSTERS, MEAN_WORDS, CPU = 60, 7, torch.device("cpu")


def rate(epoch: Callable[[], object], captions: int) -> float:
    start = time.process_time()
    with repeatable(CPU):
        epoch()
    return captions / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=3, metavar="N", help="of the twin; the model does 4 N")
    batches = parser.parse_args().batches
    torch.set_num_threads(1)
    keep_freed_memory()
    random, spec = np.random.default_rng(0), model_spec("tsa-ed")
    settings = TrainSettings(**spec.training)

    count = 4 * batches * settings.batch_size
    ids = [str(number) for number in range(count // settings.captions_per_video)]
    features = {each: random.standard_normal((SIZES.rows, SIZES.feature_width), np.float32) for each in ids}
    videos = {each: random_candidates(random, CLUSTERS, SIZES.candidate_width, (16, 7, 7)) for each in ids}
    loader = VideoLoader([features], lambda each, maps: videos[each], rows=SIZES.rows, memory_bytes=2**30)
    parsed = random_sentences(random, 3 + random.poisson(MEAN_WORDS - 3, count), SIZES.vocabulary)
    examples = Examples(ids, np.arange(count) * len(ids) // count, *parsed)
    nothing = Examples([], np.zeros(0, np.int64), [], [])

    twin = spec.build(spec.settings_class(), SIZES).train()
    optimizer = torch.optim.Adam(twin.parameter_groups(settings.learning_rate), fused=True)

    def plain_epoch() -> None:
        for chosen in examples.shuffled(settings.batch_size, settings.captions_per_video, random)[:batches]:
            own, captions, index = examples.take(chosen, SIZES.tokens, CPU)
            inputs = loader.batch(own).features, [videos[each] for each in own]
            steps = sum(len(words) + 1 for words in captions.sentences)
            optimizer.zero_grad()
            for loss, further in plain_losses(twin, *inputs, captions.sentences, captions.transitions, index):
                (loss / steps + further).backward()
            torch.nn.utils.clip_grad_value_(twin.parameters(), settings.clip_at)
            optimizer.step()

    plain = rate(plain_epoch, batches * settings.batch_size)
    print(f"plain twin, fp32: {plain:6.1f} captions/s")
    for bfloat16 in [False] + [True] * trains_faster_in_bfloat16(CPU, has_native_bfloat16()):
        model = spec.build(spec.settings_class(), SIZES)
        trainer = Trainer(model, settings, loader, examples, nothing, lambda _: 0.0, bfloat16=bfloat16)
        batched = rate(trainer.run_epoch, count)
        print(
            f"batched, {'bf16' if bfloat16 else 'fp32'}:    {batched:6.1f} captions/s, {batched / plain:.1f}×"
        )


if __name__ == "__main__":
    main()
