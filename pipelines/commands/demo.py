"""`vidcap-demo`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..console import one_line
from .common import new_parser, run


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vidcap-demo",
        "",
        "Generate small captioned videos, caption them with a pretrained model, fine-tune it, train TDConvED "
        "and TSA-ED, and show all their captions of held-out clips. The first run downloads 1.1 GB.",
        "--out demo",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("vidcap-demo"),
        metavar="DIR",
        help="a new or empty folder, or an earlier demo's (default: vidcap-demo)",
    )
    return parser


def _demo(arguments: argparse.Namespace) -> int:
    from ..demo.steps import run_demo

    demo = run_demo(arguments.out)
    print("\nCaptions of held-out clips:")
    for video_id, truth in demo.truth.items():
        print(f"\n{video_id}  {'truth':<8}  {truth}")
        for model, captions in demo.captions.items():
            mark = "" if captions[video_id] == truth else "  (differs)"
            print(f"{'':{len(video_id)}}  {model:<8}  {one_line(captions[video_id])}{mark}")
    print()
    for model, captions in demo.captions.items():
        right = sum(captions[video_id] == truth for video_id, truth in demo.truth.items())
        print(f"{model}: {right} of {len(demo.truth)} captions equal the truth.")
    for cause in demo.missing:
        print(f"{cause}\nThen run the demo again.")
    print("\nTo see what each model looked at, open in a browser:")
    for model, page in demo.pages.items():
        print(f"  {model:<8}  {page.resolve().as_uri()}")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run(_parser(), _demo, argv)
