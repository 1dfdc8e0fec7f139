"""vidcap-eval"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...artifacts.errors import require
from .caption_options import add_column_options
from .common import SEVERAL, add_text_options, new_parser, run

if TYPE_CHECKING:
    from ..evaluation.api import Evaluation

_TERMINAL, _WORST = Path("-"), 20


def main(argv: Sequence[str] | None = None) -> int:
    parser = new_parser(
        "vidcap-eval",
        "PREDICTIONS ... [--references FILE ...] [--cache DIR] [--report FILE.html]",
        "Score captions with BLEU, METEOR, ROUGE-L and CIDEr-D, or by how well they fit their videos.",
        "run/predictions-test.json --references captions.csv --split test",
    )
    add = parser.add_argument
    add(
        "predictions",
        metavar="PREDICTIONS",
        type=Path,
        nargs="*",
        help="one caption a video, in any caption layout; several files are compared with the first",
    )
    about = "caption files, with any id mapping or split lists"
    add("--references", metavar="FILE", type=Path, help=about, **SEVERAL)
    add("--split", metavar="NAME[=FILE]", help="use only the references of train, val or test")
    add("--strict", action="store_true", help="refuse if a video is on one side only")
    add("--no-meteor", action="store_true", help="leave out METEOR, which needs Java and takes longest")
    add("--by-character", action="store_true", help="for text without spaces: each character is a word")
    add("--json", action="store_true", help="print JSON, with COCO's keys and scale, and each video's scores")
    add(
        "--per-video",
        metavar="FILE",
        type=Path,
        nargs="?",
        const=_TERMINAL,
        help="print each video's scores, or write them to a .csv, .tsv or .xlsx file",
    )
    add("--report", metavar="FILE.html", type=Path, help="write a page of all clips and each file's captions")
    about = "files or folders, for the report's pictures; --cache serves too"
    add("--videos", metavar="PATH", type=Path, help=about, **SEVERAL)
    add = parser.add_argument_group(
        "how well captions fit their videos, which needs no references"
    ).add_argument
    add(
        "--cache",
        metavar="DIR",
        help="with SigLIP's or CLIP's features; with no PREDICTIONS, its own captions are scored",
    )
    add_text_options(add)
    columns = add_column_options(parser)
    columns.add_argument("--prediction-column", metavar="NAME", help="holds the predicted captions")
    return run(parser, _evaluate, argv)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    split, _, file = (arguments.split or "").partition("=")
    same = (
        "strict id_column caption_column prediction_column split_column encoding by_character cache features"
    )
    return {name: getattr(arguments, name) for name in same.split()} | {
        "split": split or None,
        "split_file": Path(file).expanduser() if file else None,
        "meteor": not arguments.no_meteor,
        "weights": dict(arguments.weights),
    }


def _as_json(result: "Evaluation") -> dict[str, Any]:
    names = ("signature", "without_references", "without_predictions", "notes", "videos")
    fits = [{"id": id_, "caption": text, "fit": fit} for id_, text, fit in result.fits]
    return result.corpus | {name: getattr(result, name) for name in names} | ({"fits": fits} if fits else {})


def _compare(arguments: argparse.Namespace) -> int:
    from ..comparison.api import compare
    from ..comparison.results import comparison_grids, terminal_grid
    from ..console import one_line

    require(bool(arguments.references), "several PREDICTIONS, and --report, need --references.")
    require(arguments.per_video is None, "--per-video is for one file of predictions, without --report.")
    pictures = {"report": arguments.report, "videos": arguments.videos or ()}
    result = compare(arguments.predictions, arguments.references, **pictures, **_options(arguments))
    if arguments.json:
        systems = {
            name: _as_json(each)
            | {"diversity": result.diversity[name], "differences": result.differences.get(name, {})}
            for name, each in result.systems.items()
        }
        print(json.dumps({"systems": systems}, indent=1))
    else:
        for title, grid in comparison_grids(result).items():
            print(f"{one_line(title)}\n{terminal_grid(grid)}\n")
        print(f"signature: {next(iter(result.systems.values())).signature}")
    return 0


def _evaluate(arguments: argparse.Namespace) -> int:
    from ...parsing.wording import counted
    from ..evaluation.api import evaluate
    from ..evaluation.score_tables import check_target, terminal_table, write_table

    files, options = arguments.predictions or [], _options(arguments)
    if files[1:] or arguments.report or arguments.videos:
        return _compare(arguments)
    target = None if arguments.per_video == _TERMINAL else arguments.per_video
    if target:
        check_target(
            target, list(filter(None, [*files, *(arguments.references or ()), options["split_file"]]))
        )
    result = evaluate(next(iter(files), None), arguments.references, **options)
    if arguments.json:
        print(json.dumps(_as_json(result), indent=1))
    else:
        rows = [(id_, scores, result.predictions[id_]) for id_, scores in result.videos.items()]
        label = counted(len(rows) + len(result.without_predictions), "video")
        label = f"{len(rows):,} of {label}" if result.without_predictions else label
        if arguments.per_video != _TERMINAL:
            rows = [
                (id_, {"fit": fit}, text)
                for id_, text, fit in result.fits[:_WORST]
                if not arguments.references
            ]
            if rows:
                print(f"The captions that fit worst, {len(rows):,} of {len(result.fits):,}:")
        print(terminal_table([*rows, (label, result.corpus, "")]))
        print(f"signature: {result.signature}")
    if target:
        write_table(target, result.videos, result.predictions)
    return 0
