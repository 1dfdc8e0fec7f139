"""`vidcap-train`."""

import argparse
from collections.abc import Sequence

from ...captioners.models.table import MODELS
from ..console import printable
from .common import new_parser, run


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vidcap-train",
        "Train a captioner on a cache, keep the epoch with the best validation CIDEr, and score it. "
        "After an interruption, the same command continues.",
    )
    add = parser.add_argument
    add("cache", metavar="CACHE", help="a cache that vidcap-extract filled")
    add("--model", default="tdconved", metavar="NAME", help=f"{', '.join(MODELS)} (default: tdconved)")
    add("--out", required=True, metavar="RUN", help="the run folder to write")
    add(
        "--features",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="features to concatenate, each as NAME or NAME@TAG (default: the cache's)",
    )
    add("--tdd", metavar="NAME", help="the trajectory descriptors for TSA-ED, where the cache has several")
    add("--epochs", type=int, metavar="N", help="the most epochs to train (default: 30)")
    add("--seed", type=int, metavar="N", help="the same seed gives the same run (default: 0)")
    add("--config", metavar="FILE.toml", help="settings, in the sections [model], [train] and [search]")
    add("--device", metavar="D", help="auto (default), cpu, cuda or cuda:N")
    add("--precision", choices=("auto", "fp32", "bf16"), help="auto (default) is bf16 where that is native")
    add("--no-meteor", action="store_true", help="leave out METEOR, which needs Java and starts slowly")
    add(
        "--overwrite",
        action="store_true",
        help="replace the run that RUN holds, once the new one is finished",
    )
    return parser


def _train(arguments: argparse.Namespace) -> int:
    from ..score_tables import terminal_table
    from ..training import train

    trained = train(
        arguments.cache,
        model=arguments.model,
        out=arguments.out,
        features=arguments.features,
        epochs=arguments.epochs,
        seed=arguments.seed,
        config=arguments.config,
        tdd=arguments.tdd,
        device=arguments.device,
        precision=arguments.precision,
        meteor=not arguments.no_meteor,
        overwrite=arguments.overwrite,
    )
    print(printable(f"{trained.run}: {arguments.model}, epoch {trained.best_epoch} of {trained.epochs}"))
    scored = {split: each for split, each in (("val", trained.val), ("test", trained.test)) if each}
    if scored:
        # METEOR can fail for one split alone.
        keys = [key for key in trained.val | trained.test if all(key in each for each in scored.values())]
        print(
            terminal_table([(split, {key: each[key] for key in keys}, "") for split, each in scored.items()])
        )
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run(_parser(), _train, argv)
