"""Whether batches that group a video's captions cost TDConvED any validation CIDEr-D.

    python benchmarks/batching.py CACHE [--hold-out 100] [--epochs N] [--rows N] [--groups 8 1]
        [--learning-rate R] [--features NAME]

It trains each seed with each size of group, where 1 is plain batches of freely shuffled captions.
Each run stops as `vidcap-train` would stop it. `--hold-out` training videos join the validation split,
which may be too small to tell. The test split is never read.
"""

import argparse
import dataclasses
import random
from pathlib import Path
from statistics import fmean

import torch

from vidcap.captioners.models.table import model_spec
from vidcap.captioners.models.tdconved.settings import TdConvEdSettings
from vidcap.captioners.settings import SearchSettings, TrainSettings
from vidcap.captioners.training.epochs import Epoch, best_epoch, is_done
from vidcap.captioners.training.numerics import keep_freed_memory, repeatable
from vidcap.pipelines.dataset.corpus import Corpus, open_corpus
from vidcap.pipelines.training.fitting import Fitting


def with_more_validation(corpus: Corpus, hold_out: int) -> Corpus:
    training = sorted(each for each, split in corpus.splits.items() if split == "train")
    random.Random(0).shuffle(training)
    splits = {each: split for each, split in corpus.splits.items() if split != "test"}
    return dataclasses.replace(
        corpus,
        splits=splits | dict.fromkeys(training[:hold_out], "val"),
        captions={each: corpus.captions[each] for each in splits},
    )


def history_of(corpus: Corpus, settings: TrainSettings, device: str) -> list[Epoch]:
    search = SearchSettings(**model_spec("tdconved").search)
    fitting = Fitting(corpus, "tdconved", TdConvEdSettings(), settings, search, device)
    with repeatable(torch.device(device)):
        _, trainer = fitting.start()
        history: list[Epoch] = []
        while not is_done(history, settings):
            history.append(trainer.run_epoch())
        return history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", type=Path)
    for name, default in (("hold-out", 100), ("epochs", TrainSettings.epochs), ("rows", None)):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N")
    for name, values in (("seeds", [0, 1, 2]), ("groups", [TrainSettings.captions_per_video, 1])):
        parser.add_argument(f"--{name}", type=int, nargs="+", default=values, metavar="N")
    parser.add_argument("--learning-rate", type=float, metavar="R")
    parser.add_argument("--features", nargs="+", metavar="NAME")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    keep_freed_memory()
    corpus = with_more_validation(open_corpus(arguments.cache, arguments.features), arguments.hold_out)
    one_pass = {**model_spec("tdconved").training, "consistency": 0.0}
    defaults = TrainSettings(**one_pass, epochs=arguments.epochs, rows=arguments.rows)
    if arguments.learning_rate is not None:
        defaults = dataclasses.replace(defaults, learning_rate=arguments.learning_rate)
    for group in arguments.groups:
        best = []
        for seed in arguments.seeds:
            settings = dataclasses.replace(defaults, seed=seed, captions_per_video=group)
            history = history_of(corpus, settings, arguments.device)
            best.append(100 * (best_epoch(history).val_cider or 0.0))
            curve = ", ".join(f"{100 * (each.val_cider or 0):.1f} ({each.val_loss:.3f})" for each in history)
            print(f"groups of {group}, seed {seed}: CIDEr-D (loss) by epoch: {curve}", flush=True)
        print(f"groups of {group}: mean of the best epochs' CIDEr-D {fmean(best):.1f}", flush=True)


if __name__ == "__main__":
    main()
