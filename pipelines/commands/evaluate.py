"""vidcap-eval"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from .caption_options import add_column_options
from .common import SEVERAL, add_text_options, new_parser, run

_TERMINAL, _WORST = Path("-"), 20


def main(argv: Sequence[str] | None = None) -> int:
    parser = new_parser(
        "vidcap-eval",
        "PREDICTIONS [--references FILE ...] [--cache DIR]",
        "Score captions with BLEU, METEOR, ROUGE-L and CIDEr-D, or by how well they fit their videos.",
        "run/predictions-test.json --references captions.csv --split test",
    )
    add = parser.add_argument
    add(
        "predictions",
        metavar="PREDICTIONS",
        type=Path,
        nargs="?",
        help="one caption a video, in any caption layout",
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


def _evaluate(arguments: argparse.Namespace) -> int:
    from ...parsing.wording import counted
    from ..evaluation.api import evaluate
    from ..evaluation.score_tables import check_target, terminal_table, write_table

    split, _, file = (arguments.split or "").partition("=")
    split_files = [Path(file).expanduser()] if file else []
    target = None if arguments.per_video == _TERMINAL else arguments.per_video
    if target:
        check_target(
            target, list(filter(None, [arguments.predictions, *(arguments.references or ()), *split_files]))
        )
    result = evaluate(
        arguments.predictions,
        arguments.references,
        split=split or None,
        split_file=next(iter(split_files), None),
        meteor=not arguments.no_meteor,
        strict=arguments.strict,
        id_column=arguments.id_column,
        caption_column=arguments.caption_column,
        prediction_column=arguments.prediction_column,
        split_column=arguments.split_column,
        encoding=arguments.encoding,
        by_character=arguments.by_character,
        cache=arguments.cache,
        features=arguments.features,
        weights=dict(arguments.weights),
    )
    if arguments.json:
        names = ("signature", "without_references", "without_predictions", "notes", "videos")
        fits = [{"id": id_, "caption": text, "fit": fit} for id_, text, fit in result.fits]
        report = result.corpus | {name: getattr(result, name) for name in names}
        print(json.dumps(report | {"fits": fits} if fits else report, indent=1))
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
