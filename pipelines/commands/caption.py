"""`vidcap-caption`."""

import argparse
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...artifacts.errors import InputError
from ...parsing.splits import SPLITS
from ...parsing.wording import counted
from ..console import note, one_line, warn
from .common import (
    SEVERAL,
    SOME_FAILED,
    add_cluster_options,
    add_encoding_option,
    named_file,
    new_parser,
    run,
)

if TYPE_CHECKING:
    from ..captioning.results import Shot


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vidcap-caption",
        "RUN|smolvlm2 [VIDEOS ...]",
        "Caption raw videos, or those of a cache, with a trained run or the pretrained model. "
        "Prints a line for each video: its id, a tab, and the caption.",
        "smolvlm2 new.mp4",
    )
    add = parser.add_argument
    add("run", metavar="RUN", help="a folder that vidcap-train wrote, or smolvlm2 with no training")
    add("videos", nargs="*", metavar="VIDEOS", help="files or folders, extracted as the run's cache was")
    add("--cache", metavar="DIR", help="caption the videos of this cache instead")
    add("--split", choices=SPLITS, help="only this split of the cache")
    add("--beam", type=int, metavar="N", help="the beam's width; 1 is greedy (default: the run's)")
    add(
        "--n-best",
        type=int,
        metavar="N",
        help="print N captions of each video, each with a tab and its score",
    )
    add("--prompt", metavar="TEXT", help="what smolvlm2, or a run of vlm, is asked about the frames")
    add("--json", action="store_true", help='print COCO results: [{"image_id", "caption"}]')
    add("--explain", metavar="DIR", help="write a page for each video that shows what the model looked at")
    add("--weights", metavar="NAME=FILE", default=[], help="where they cannot be downloaded", **SEVERAL)
    add("--config", metavar="FILE.toml", help="[search] settings, and for raw videos the limits and [job]")
    add("--device", metavar="D", help="auto (default), cpu, mps, cuda or cuda:N")
    add_encoding_option(parser)

    add = parser.add_argument_group("long videos and many").add_argument
    add("--shots", action="store_true", help="caption each shot, with its start and end after the id")
    add(
        "--to",
        metavar="FILE",
        help=".jsonl, .csv, .parquet, .srt or .vtt; the same command continues after a stop",
    )
    add("--overwrite", action="store_true", help="replace a FILE that this job did not write")
    add_cluster_options(parser)

    add = parser.add_argument_group(
        "your own code", "a run never runs code by itself, so name it again"
    ).add_argument
    add("--model", metavar="FILE.py:Class", help="the run's captioner")
    add("--features", metavar="FILE.py:Class", help="its backbones, for raw videos", **SEVERAL)
    add("--allow-changed-code", action="store_true", help="go on though a file has changed since training")
    return parser


def _print(video_id: str, shot: "Shot", arguments: argparse.Namespace) -> None:
    times = [f"{each:.3f}" for each in (shot.start_seconds, shot.end_seconds) if arguments.shots]
    for each in (shot, *shot.alternatives):
        text = f"[{shot.status}]" if each.score is None else one_line(each.text)
        score = [f"{each.score:.4f}"] if arguments.n_best and each.score is not None else []
        print("\t".join([one_line(video_id), *times, text, *score]), flush=True)


def _record(video_id: str, shot: "Shot", arguments: argparse.Namespace) -> dict[str, Any]:
    from ..captioning.formats import columns

    if arguments.shots:
        return {"image_id": video_id} | columns(shot, arguments.n_best or 1)
    best, *others = ({"caption": each.text, "score": each.score} for each in (shot, *shot.alternatives))
    return {"image_id": video_id} | (
        best | {"alternatives": others} if arguments.n_best else {"caption": shot.text}
    )


def _caption(arguments: argparse.Namespace) -> int:
    from ..captioning.api import caption

    try:
        weights = dict(map(named_file("resnet50=weights.safetensors"), arguments.weights))
    except argparse.ArgumentTypeError as error:
        raise InputError(f"--weights: {error}.") from None
    options = {name: value for name, value in vars(arguments).items() if name not in ("debug", "json")}
    options["weights"], records, result = weights, [], None

    def on_shot(video_id: str, shot: "Shot") -> None:
        if arguments.json:
            records.append(_record(video_id, shot, arguments))
        elif not arguments.to:
            _print(video_id, shot, arguments)

    try:
        result = caption(**options, on_shot=on_shot)
    finally:
        if arguments.json and (records or result):  # after a stop too
            print(json.dumps(records, indent=1))
    assert result
    if result.pages:
        note(f"Wrote {counted(len(result.pages), 'page')} to {arguments.explain}.")
    if result.failures:
        warn(f"{counted(len(result.failures), 'video')} failed:")
        for video_id, cause in result.failures.items():
            warn(f"  {video_id}: {cause}")
    return SOME_FAILED if result.failures else 0


def main(argv: Sequence[str] | None = None) -> int:
    return run(_parser(), _caption, argv, intermixed=True)
