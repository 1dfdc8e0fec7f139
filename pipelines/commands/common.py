"""What every command shares: `--debug`, and errors turned into a message and an exit status."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType

from ...artifacts.errors import VidcapError
from ..console import note

SOME_FAILED, UNUSABLE_INPUT = 1, 2


def new_parser(name: str, description: str) -> argparse.ArgumentParser:
    # Abbreviated flags would stop working whenever a release adds a flag with the same start.
    parser = argparse.ArgumentParser(name, description=description, allow_abbrev=False)
    parser.add_argument("--debug", action="store_true", help="show a traceback with each error")
    return parser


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
    # Intermixed, `a.mp4 --cache DIR b.mp4` names two videos. It works with neither subcommands nor `--`.
    arguments = (parser.parse_intermixed_args if intermixed and "--" not in argv else parser.parse_args)(argv)
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        status = action(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as in `vidcap-cache info | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (VidcapError, OSError) as error:
        if arguments.debug:
            raise
        note(f"error: {error}")
        return UNUSABLE_INPUT
    except KeyboardInterrupt as stop:
        if not arguments.debug:  # an object that the signal left half built would complain as it is freed
            sys.unraisablehook = lambda _: None
        print("stopped: what was finished is kept", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous)
