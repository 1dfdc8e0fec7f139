"""What every command shares: `--debug`, `--version`, and errors turned into a message and an exit status."""

import argparse
import io
import os
import signal
import sys
import textwrap
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from types import FrameType
from typing import Any

from ...artifacts.errors import VidcapError
from ..console import printable, speaking_to_stderr

SOME_FAILED, UNUSABLE_INPUT = 1, 2
SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}  # of a flag that may also be repeated


def new_parser(
    name: str, usage: str, description: str, example: str, make: Any = None
) -> argparse.ArgumentParser:
    """`make` builds a subcommand's parser, in place of `ArgumentParser`.

    argparse's own `usage` would put the positional arguments last, where a flag that takes several values
    swallows them.
    """
    parser = (make or argparse.ArgumentParser)(
        prog=name,
        usage=f"%(prog)s {usage} [options]".replace("  ", " "),
        description=textwrap.fill(description, 78),
        epilog=f"example:\n  {name} {example}".rstrip(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # they would stop working whenever a release adds a flag with the same start
    )
    debug = argparse.SUPPRESS if make else False  # a subcommand must not undo a --debug before it
    parser.add_argument(
        "--debug", action="store_true", default=debug, help="show a traceback with each error"
    )
    parser.add_argument("--version", action="version", version=f"vidcap {metadata.version('vidcap')}")
    return parser


def add_encoding_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", metavar="NAME", help="of text files that are not Unicode, such as cp1251 or gbk"
    )


def add_cluster_options(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Returns what adds another option to their group."""
    add = parser.add_argument_group("where to run").add_argument
    add("--workers", metavar="N", type=int, help="on this machine; by default as many as fit")
    add("--scheduler", "--scheduler-file", metavar="ADDRESS", help="a Dask scheduler's address, or its file")
    add("--shard", metavar="I/N", help="do only part I of N, counting from 0")
    add("--timeout", metavar="SECONDS", type=float, help="the time limit for each video")
    return add


def add_text_options(add: Callable[..., object]) -> None:
    """Of a command that matches text with a cache's videos."""
    add("--features", metavar="NAME", help="SigLIP's or CLIP's, as NAME or NAME@TAG, where there are several")
    kind = named_file("siglip=DIR")
    add(
        "--weights",
        metavar="NAME=FILE",
        type=kind,
        default=[],
        help="where they cannot be downloaded",
        **SEVERAL,
    )


def show(*lines: str) -> None:
    """Results go to standard output. A user's text in them cannot drive the terminal."""
    for line in lines:
        print(printable(line))


def named_file(example: str) -> Callable[[str], tuple[str, Path]]:
    """The type of a NAME=FILE argument."""

    def parse(text: str) -> tuple[str, Path]:
        name, _, file = text.partition("=")
        if not name or not file:
            raise argparse.ArgumentTypeError(f'"{text}" is not NAME=FILE, such as {example}')
        return name, Path(file).expanduser()  # a shell leaves the tilde of test=~/list alone

    return parse


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds like Ctrl-C."""


def _terminate(_signal: int, _frame: FrameType | None) -> None:
    raise _Terminated


def run(
    parser: argparse.ArgumentParser,
    action: Callable[[argparse.Namespace], int],
    argv: Sequence[str] | None,
    *,
    intermixed: bool = False,
) -> int:
    """Parse `argv`, run `action` on the result, and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # it was closed before we started
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Intermixed, `a.mp4 --cache DIR b.mp4` names two videos. It works with neither subcommands nor `--`.
    arguments = (parser.parse_intermixed_args if intermixed and "--" not in argv else parser.parse_args)(argv)
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        with speaking_to_stderr():
            status = action(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as in `vidcap-cache info | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (VidcapError, OSError, MemoryError) as error:
        if arguments.debug:
            raise
        print(
            printable(f"error: {'out of memory. ' * isinstance(error, MemoryError)}{error}"), file=sys.stderr
        )
        return UNUSABLE_INPUT
    except KeyboardInterrupt as stop:
        if not arguments.debug:  # an object that the signal left half built would complain as it is freed
            sys.unraisablehook = lambda _: None
        print("stopped: what was finished is kept", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous)
