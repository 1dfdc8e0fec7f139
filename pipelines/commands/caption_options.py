"""The flags that say how to read caption files."""

import argparse

from .common import SEVERAL, add_encoding_option, named_file


def add_column_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    add_encoding_option(parser)
    group = parser.add_argument_group(
        "columns", "of a table (by name, or by number from 1), or keys of JSON records; found if not given"
    )
    group.add_argument("--id-column", metavar="NAME", help="holds the videos' ids")
    group.add_argument("--caption-column", metavar="NAME", help="holds the captions")
    group.add_argument(
        "--split-column", metavar="NAME", help="holds train, val or test; `none` ignores splits"
    )
    return group


def add_caption_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--split",
        metavar="NAME=FILE",
        dest="split_files",
        type=named_file("test=test_list.txt"),
        default=[],
        help="a file that lists the videos of train, val or test",
        **SEVERAL,
    )
    add_column_options(parser)
