"""`vidcap-caption`."""

import argparse
import json
from collections.abc import Sequence

from ...artifacts.errors import InputError
from ...parsing.splits import SPLITS
from ...parsing.wording import counted
from ..console import note, printable
from .common import SOME_FAILED, named_file, new_parser, run


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vidcap-caption",
        "Caption raw videos, or those of a cache, with a trained run. "
        "Prints a line for each video: its id, a tab, and the caption.",
    )
    add = parser.add_argument
    add("run", metavar="RUN", help="a folder that vidcap-train wrote")
    add(
        "videos", nargs="*", metavar="VIDEOS", help="video files or folders, extracted as the run's cache was"
    )
    add("--cache", metavar="DIR", help="caption the videos of this cache instead")
    add("--split", choices=SPLITS, help="only this split of the cache")
    add("--beam", type=int, metavar="N", help="the beam's width; 1 is greedy (default: the run's)")
    add("--json", action="store_true", help='print COCO results: [{"image_id", "caption"}]')
    add("--explain", metavar="DIR", help="write a page for each video that shows what the model looked at")
    add(
        "--weights",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=FILE",
        help="a backbone's weights, where they cannot be downloaded",
    )
    add("--config", metavar="FILE.toml", help="[search] settings, and for raw videos the limits and [job]")
    add("--device", metavar="D", help="auto (default), cpu, cuda or cuda:N")
    return parser


def _caption(arguments: argparse.Namespace) -> int:
    from ..captioning.api import caption, coco_results

    try:
        weights = dict(map(named_file("resnet50=weights.safetensors"), arguments.weights))
    except argparse.ArgumentTypeError as error:
        raise InputError(f"--weights: {error}.") from None
    result = caption(
        arguments.run,
        arguments.videos,
        cache=arguments.cache,
        split=arguments.split,
        beam=arguments.beam,
        explain=arguments.explain,
        weights=weights or None,
        config=arguments.config,
        device=arguments.device,
    )
    if arguments.json:
        print(json.dumps(coco_results(result.captions), indent=1))
    else:
        for video_id, text in result.captions.items():
            print(*(printable(each).replace("\n", "\\n") for each in (video_id, text)), sep="\t")
    if result.pages:
        note(f"Wrote {counted(len(result.pages), 'page')} to {arguments.explain}.")
    if result.failures:
        note(f"{counted(len(result.failures), 'video')} failed:")
        for video_id, cause in result.failures.items():
            note(f"  {video_id}: {cause}")
    return SOME_FAILED if result.failures else 0


def main(argv: Sequence[str] | None = None) -> int:
    return run(_parser(), _caption, argv, intermixed=True)
