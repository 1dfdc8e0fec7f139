"""`vidcap-train`."""

import argparse
from collections.abc import Mapping, Sequence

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


def _table(scores: Mapping[str, Mapping[str, float]]) -> list[str]:
    names = list(dict.fromkeys(name for each in scores.values() for name in each))
    rows = [["x 100", *(name.replace("Bleu", "BLEU").replace("_", "-") for name in names)]]
    for split, each in scores.items():
        if each:
            rows.append([split, *(f"{100 * each[name]:.1f}" if name in each else "-" for name in names)])
    return [f"{row[0]:<5}" + "".join(f"{cell:>9}" for cell in row[1:]) for row in rows] if names else []


def _train(arguments: argparse.Namespace) -> int:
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
    for line in _table({"val": trained.val, "test": trained.test}):
        print(line)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run(_parser(), _train, argv)
