"""`vidcap-cache`."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...artifacts.cache import Cache
from ...parsing.wording import counted, listed
from ..console import one_line
from .common import SEVERAL, SOME_FAILED, add_text_options, new_parser, run, show


def _info(arguments: argparse.Namespace) -> int:
    from ..upkeep.info import describe_cache, info_lines

    about = describe_cache(Cache.open(arguments.cache))
    show(*[json.dumps(about, indent=1)] if arguments.json else info_lines(about))
    return 0


def _verify(arguments: argparse.Namespace) -> int:
    from ..upkeep.verifying import verify

    verdict = verify(Cache.open(arguments.cache))
    found = counted(len(verdict.problems), "problem") if verdict.problems else "all is sound"
    show(*verdict.problems, f"Checked {counted(verdict.checked, 'artifact')}: {found}.")
    return SOME_FAILED if verdict.problems else 0


def _remove(arguments: argparse.Namespace) -> int:
    from ..upkeep.removing import Removal

    names = {
        name: getattr(arguments, name) for name in ("videos", "features", "variants", "captions", "unused")
    }
    removal = Removal(Cache.open(arguments.cache), **names)
    if not removal.lines:
        show("Nothing to remove.")
        return 0
    show("This would go:", *(f"  {line}" for line in removal.lines))
    if arguments.yes or _confirmed():
        removal.apply()
        show("Removed.")
    else:
        show("Nothing was removed. Add --yes to go ahead.")
    return 0


def _confirmed() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print("Remove it? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _import(arguments: argparse.Namespace) -> int:
    from ..upkeep.importing import import_features

    done = import_features(
        Cache(arguments.cache), arguments.sources, arguments.name, arguments.key, arguments.ids
    )
    changed = f"{len(done.changed):,} changed" + (f" ({listed(done.changed)})" if done.changed else "")
    show(f"Imported {counted(done.videos, 'video')} as {done.variant.label}: {done.new:,} new, {changed}.")
    return 0


def _export(arguments: argparse.Namespace) -> int:
    from ...artifacts.manifests import Manifest
    from ..dataset.inputs import Inputs, choose_features
    from ..upkeep.exporting import export_features

    cache = Cache.open(arguments.cache)
    inputs = Inputs(Manifest(cache), choose_features(cache, arguments.features))
    inputs.report_gaps()
    [features] = inputs.features
    export_features(features, arguments.to)
    show(f"Exported {features.name} of {counted(len(features), 'video')} to {arguments.to}.")
    return 0


def _show(arguments: argparse.Namespace) -> int:
    from ..upkeep.viewing import draw_trajectories

    draw_trajectories(Cache.open(arguments.cache), arguments.video, arguments.to, arguments.variant)
    show(str(arguments.to))
    return 0


def _search(arguments: argparse.Namespace) -> int:
    from ..matching.search import open_search

    searcher = open_search(arguments.cache, features=arguments.features, weights=dict(arguments.weights))
    matches = searcher.search(arguments.text, arguments.top)
    if arguments.json:
        print(json.dumps(list(map(vars, matches)), indent=1))
    for each in () if arguments.json else matches:
        print(one_line(each.id), f"{each.score:.4f}", f"{each.time_seconds:.2f}", sep="\t")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vidcap-cache",
        "COMMAND CACHE",
        "Look into a cache, search it, check it, trim it, and move features in and out.",
        "info cache",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, action: Callable[[argparse.Namespace], int], about: str, usage: str = "", example: str = ""
    ) -> Callable[..., object]:
        make = partial(commands.add_parser, name, help=about)
        sub = new_parser(f"vidcap-cache {name}", f"CACHE {usage}", about, f"cache {example}", make)
        sub.set_defaults(action=action)
        sub.add_argument("cache", metavar="CACHE")
        return sub.add_argument

    add = command("info", _info, "show the videos, captions and variants, and how the last extraction ended")
    add("--json", action="store_true", help="for programs")

    add = command(
        "search",
        _search,
        "list the videos that fit a description: id, score, and the time of the best frame",
        "TEXT",
        '"a dog on a skateboard"',
    )
    add("text", metavar="TEXT", help="in English")
    add("--top", metavar="N", type=int, default=10, help="how many; 10 by default")
    add("--json", action="store_true", help="for programs, with each video's path")
    add_text_options(add)

    command("verify", _verify, "find damaged files, which the next extraction then repairs")

    add = command(
        "remove",
        _remove,
        "show what would go, with leftover temporary files, and then remove it",
        example="--features resnet18",
    )
    several: dict[str, Any] = SEVERAL | {"default": []}
    add("--videos", metavar="ID", help="with their artifacts, but not their captions", **several)
    add("--features", metavar="NAME", help="NAME or NAME@TAG", **several)
    add("--variants", metavar="NAME", help="of any kind, as info lists them", **several)
    add("--captions", metavar="ID", help="the captions and splits of these ids", **several)
    add("--unused", action="store_true", help="artifacts of files that have since been replaced")
    add("--yes", "-y", action="store_true", help="do not ask")

    add = command(
        "import",
        _import,
        "take in features that were made elsewhere",
        "SOURCE [SOURCE ...] --name NAME",
        "features.h5 --name theirs",
    )
    add("sources", metavar="SOURCE", nargs="+", type=Path, help="a file of arrays, or a folder of them")
    add("--name", required=True, help="what --features will call them")
    add("--key", metavar="NAME", help="the array to take, where a video has several")
    add("--ids", metavar="FILE|ARRAY", help="of the videos in a stack: a text file, or an array beside it")

    add = command(
        "export", _export, "write features out, with each row's time", "--to PATH", "--to features.h5"
    )
    add("--features", metavar="NAME", help="NAME or NAME@TAG; by default the cache's only ones")
    add("--to", metavar="PATH", required=True, type=Path, help="a folder for <id>.npy, or FILE.h5")

    add = command(
        "show",
        _show,
        "draw a video's tracks and boxes, coloured by cluster",
        "VIDEO --to FILE",
        "video17 --to sheet.png",
    )
    add("video", metavar="VIDEO", help="its id")
    add("--to", metavar="FILE", required=True, type=Path, help="a contact sheet (.png) or a clip (.mp4)")
    add("--variant", metavar="clusters@TAG", default="clusters", help="where there are several")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    return run(_parser(), lambda arguments: arguments.action(arguments), argv)
