"""`vidcap-extract`."""

import argparse
from collections.abc import Sequence
from typing import Any, Literal

from ...artifacts.errors import require
from ..experiments.names import SHIPPED
from .caption_options import add_caption_options
from .common import SEVERAL, SOME_FAILED, add_cluster_options, named_file, new_parser, run, show


def _frames(text: str) -> int | Literal["all"]:
    if text != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f'"{text}" is neither a whole number nor "all"')
    return "all" if text == "all" else int(text)


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vidcap-extract",
        "[VIDEOS ...] --cache DIR",
        "Fill a cache with features, trajectories, captions and transitions.",
        "videos/ --captions captions.csv --cache cache",
    )
    several: dict[str, Any] = SEVERAL | {"default": []}
    add = parser.add_argument
    add(
        "videos",
        metavar="VIDEOS",
        nargs="*",
        help="files, folders, archives or lists; if none, the cache's own",
    )
    add("--cache", metavar="DIR", help="made if it is not there")
    add("--captions", metavar="FILE", help="in any known layout, or a folder of them", **several)
    add("--config", metavar="FILE.toml", help="settings for any stage")
    add_caption_options(parser)

    add = parser.add_argument_group("what to extract").add_argument
    add("--features", metavar="NAME", help="backbones, or FILE.py:Class; resnet50 by default", **several)
    add("--frames", metavar="N", type=_frames, help='evenly spaced rows a video (25), or "all"')
    add("--fps", metavar="R", type=float, help="rows a second, by timestamp")
    add("--trajectories", action="store_true", help="tracks, clusters and TDD descriptors, for TSA-ED")
    add("--tdd-backbone", metavar="NAME", help="gives the descriptors; by default the first of --features")
    add("--transitions", action="store_true", help="parse the cache's captions, for TSA-ED")
    add("--segments", action="store_true", help="a clip of each timed sentence, not the whole videos")
    add("--like", metavar="RUN|CACHE", help="all that it was made from, with its settings")
    add("--recipe", metavar="NAME|FILE", help=f"all that it needs: a file, or one of {', '.join(SHIPPED)}")
    add("--estimate-only", action="store_true", help="show the disk space that --recipe needs, and exit")
    add("--decoder", choices=("pyav", "decord"), help="pyav by default")
    add("--strict", action="store_true", default=None, help="fail damaged videos")

    add = parser.add_argument_group("networks").add_argument
    named = named_file("c3d=c3d.pickle")
    add("--weights", metavar="NAME=FILE", type=named, help="in place of the published ones", **several)
    add("--precision", choices=("auto", "fp32", "bf16", "fp16", "int8"), help="auto by default")
    add("--device", metavar="D", help="auto, cpu, mps, cuda, or GPUs by number as in cuda:0,2")
    add("--list-features", action="store_true", help="show the backbones, and exit")
    add("--download-only", action="store_true", help="fetch the weights, and exit")

    add = add_cluster_options(parser)
    add("--retry-failed", action="store_true", default=None, help="try refused videos again")
    return parser


def _list_features() -> int:
    from ...extractors.backbones.listing import feature_lines

    print("\n".join(feature_lines()))
    return 0


def _download(arguments: argparse.Namespace) -> int:
    from ..arguments import choices
    from ..extraction.request import DEFAULT_BACKBONE, download

    names, tdd_backbone = arguments.features, arguments.tdd_backbone
    if arguments.recipe is not None:
        from ..experiments.extracting import recipe_needs
        from ..experiments.recipe_file import read_recipe

        needs = recipe_needs(read_recipe(arguments.recipe), None, names, tdd_backbone)
        names = [*needs.features, *needs.tdd_backbones]
    backbones = choices(names or DEFAULT_BACKBONE) + choices(tdd_backbone)
    for name, path in download(backbones, dict(arguments.weights)).items():
        show(f"{name}={path}")
    return 0


def _extract(arguments: argparse.Namespace) -> int:
    require(
        len(dict(arguments.weights)) == len(set(arguments.weights)), "--weights gives a backbone two files"
    )
    require(arguments.recipe is not None or not arguments.estimate_only, "--estimate-only needs a --recipe")
    require(arguments.recipe is None or arguments.like is None, "give either --recipe or --like, not both")
    if arguments.list_features:
        return _list_features()
    if arguments.download_only:
        return _download(arguments)
    from ..extraction.api import extract
    from ..extraction.summary import summary_lines

    options = vars(arguments) | {"weights": dict(arguments.weights), "splits": {}}
    for name, file in arguments.split_files:
        options["splits"].setdefault(name, []).append(file)
    for flag in ("debug", "list_features", "download_only", "split_files"):
        del options[flag]
    recipe, estimate_only = options.pop("recipe"), options.pop("estimate_only")
    if recipe is None:
        summaries = [extract(**options)]
    else:
        from ..experiments.extracting import extract_recipe

        summaries = extract_recipe(recipe, estimate_only=estimate_only, **options)
    for summary in summaries:
        show(*summary_lines(summary))
    return SOME_FAILED if any(summary.failed for summary in summaries) else 0


def main(argv: Sequence[str] | None = None) -> int:
    return run(_parser(), _extract, argv, intermixed=True)
