"""`vidcap-demo`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .common import new_parser, run


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vidcap-demo",
        "",
        "Generate small captioned videos, extract pretrained features, train TDConvED and TSA-ED, "
        "and show their captions of held-out clips. The first run downloads ResNet-18 (47 MB).",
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
            print(f"{'':{len(video_id)}}  {model:<8}  {captions[video_id]}{mark}")
    print()
    for model, captions in demo.captions.items():
        right = sum(captions[video_id] == truth for video_id, truth in demo.truth.items())
        print(f"{model}: {right} of {len(demo.truth)} captions equal the truth.")
    if demo.missing:
        print(f"{demo.missing}\nThen run the demo again.")
    print("\nTo see what each model looked at, open in a browser:")
    for model, page in demo.pages.items():
        print(f"  {model:<8}  {page.resolve().as_uri()}")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run(_parser(), _demo, argv)
