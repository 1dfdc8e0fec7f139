"""`vidcap-train`."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from ...artifacts.errors import require
from ...captioners.models.table import MODELS
from ..console import note, warn
from ..experiments.names import SHIPPED
from .common import SEVERAL, SOME_FAILED, named_file, new_parser, run, show


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vidcap-train",
        "CACHE --out RUN",
        "Train a captioner on a cache, keep the epoch with the best validation CIDEr, and score it. "
        "After an interruption, the same command continues.",
        "cache --model tdconved --out run",
    )
    add = parser.add_argument
    add("cache", metavar="CACHE", help="a cache that vidcap-extract filled")
    add("--model", metavar="NAME", help=f"{', '.join(MODELS)}, or FILE.py:Class (default: tdconved)")
    add("--out", metavar="RUN", help="the run folder to write; with --recipe, their parent (default: runs)")
    add("--features", metavar="NAME", help="to concatenate: NAME, NAME@TAG or FILE.py:Class", **SEVERAL)
    add("--tdd", metavar="NAME", help="the trajectory descriptors for TSA-ED, where the cache has several")
    add("--epochs", type=int, metavar="N", help="the most epochs to train (default: 30; for vlm, 1)")
    add("--seed", type=int, metavar="N", help="the same seed gives the same run (default: 0)")
    add("--config", metavar="FILE.toml", help="settings, in the sections [model], [train] and [search]")
    add("--device", metavar="D", help="auto (default), cpu, mps, cuda or cuda:N")
    add("--precision", choices=("auto", "fp32", "bf16"), help="auto (default) is bf16 where that is native")
    add("--init", metavar="RUN", help="start from this run's model, adding any new words to its vocabulary")
    add("--self-critical", action="store_true", default=None, help="with --init: train on CIDEr-D itself")
    named = named_file("smolvlm2=SmolVLM2-256M")
    add("--weights", metavar="NAME=DIR", type=named, help="for vlm: the pretrained model's folder", **SEVERAL)
    add("--tensorboard", action="store_true", help="also log each epoch to RUN/tensorboard")
    add("--no-meteor", action="store_true", help="leave out METEOR, which needs Java and starts slowly")
    add("--overwrite", action="store_true", help="replace the run in RUN, once the new one is finished")

    add = parser.add_argument_group(
        "recipes", "many runs and one table; finished runs are skipped"
    ).add_argument
    add("--recipe", metavar="NAME|FILE", help=f"a TOML file, or one of {', '.join(SHIPPED)}")
    add("--split", choices=("val", "test"), help="whose scores the table shows (default: test)")
    add("--workers", type=int, metavar="N", help="runs at a time on this machine (default: 1)")
    add("--scheduler", "--scheduler-file", metavar="ADDRESS", help="a Dask scheduler's address, or its file")
    return parser


def _given(arguments: argparse.Namespace, *names: str) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" for name in names if getattr(arguments, name))


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that one run and a recipe have in common."""
    names = ("features", "epochs", "seed", "config", "tdd", "device", "precision", "tensorboard")
    return {name: getattr(arguments, name) for name in names} | {"meteor": not arguments.no_meteor}


def _train_recipe(arguments: argparse.Namespace) -> int:
    from ..experiments.comparing import train_recipe

    given = _given(arguments, "model", "init", "self_critical")
    require(not given, f"{given} cannot go with --recipe, whose rows say that.")
    require(not arguments.weights, "--weights cannot go with --recipe, which finds them as extraction did.")
    require(not arguments.overwrite, "--overwrite cannot go with --recipe. Delete a run to train it again.")
    compared = train_recipe(
        arguments.cache,
        arguments.recipe,
        out=arguments.out or "runs",
        split=arguments.split or "test",
        workers=arguments.workers,
        scheduler=arguments.scheduler,
        **_options(arguments),
    )
    encoding = sys.stdout.encoding or "utf-8"  # which may lack ± and Δ
    print(compared.text.encode(encoding, "replace").decode(encoding))
    for run_folder, cause in compared.failed.items():
        warn(f"Failed: {run_folder}: {cause}")
    note(f"Wrote {', '.join(map(str, compared.files))}.")
    return SOME_FAILED if compared.failed else 0


def _train(arguments: argparse.Namespace) -> int:
    if arguments.recipe is not None:
        return _train_recipe(arguments)
    given = _given(arguments, "split", "workers", "scheduler")
    require(not given, f"{given} can only go with --recipe.")
    require(arguments.out is not None, "name the run folder with --out RUN, or give a --recipe.")
    from ..evaluation.score_tables import terminal_table
    from ..training.api import train

    trained = train(
        arguments.cache,
        model=arguments.model,
        out=arguments.out,
        init=arguments.init,
        self_critical=arguments.self_critical,
        overwrite=arguments.overwrite,
        weights=dict(arguments.weights or ()),
        **_options(arguments),
    )
    show(f"{trained.run}: {trained.model}, epoch {trained.best_epoch} of {trained.epochs}")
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
