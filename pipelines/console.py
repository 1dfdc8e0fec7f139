"""Notes and progress. They go to the logger "vidcap", and to standard error while no handler is set up."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from ..parsing.wording import counted as counted
from ..parsing.wording import listed as listed

LOGGER = logging.getLogger("vidcap")
LOG_INTERVAL_SECONDS = 10
_IN_COMMAND = ContextVar("in_command", default=False)
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that an id or a caption cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def note(message: str, level: int = logging.INFO) -> None:
    if _goes_to_stderr(level):
        print(printable(message), file=sys.stderr, flush=True)
    elif LOGGER.hasHandlers():
        LOGGER.log(level, printable(message))


def warn(*messages: str) -> None:
    """For what was assumed, left out or lost, which a program's usual logging level must still show."""
    for message in messages:
        note(message, logging.WARNING)


def _goes_to_stderr(level: int) -> bool:
    """With nothing set up, `logging` would drop all but warnings. A level that someone chose is obeyed."""
    lowest = LOGGER.level or (logging.INFO if logging.root.level == logging.WARNING else logging.root.level)
    wanted = level >= lowest and level > logging.root.manager.disable
    return _IN_COMMAND.get() or (wanted and not LOGGER.hasHandlers())


@contextmanager
def speaking_to_stderr() -> Iterator[None]:
    """For a command, whose notes must show whatever a library or a user's file does to logging."""
    before = _IN_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_COMMAND.reset(before)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def size(count: int) -> str:
    """A number of bytes."""
    unit, name = (1e9, "GB") if count >= 1e9 else (1e6, "MB") if count >= 1e6 else (1e3, "kB")
    return f"{count / unit:,.1f} {name}"


def _state(done: int, total: int, unit: str, seconds: float) -> str:
    if not done:
        return f"0/{total:,} {unit}"
    rate = done / max(seconds, 1e-9)
    left = timedelta(seconds=round((total - done) / rate))
    return f"{done:,}/{total:,} {unit}, {rate:,.2f}/s, {left} left"


@contextmanager
def progress(label: str, total: int, unit: str) -> Iterator[Callable[..., None]]:
    """Show progress while the block runs. Yields `advance(count, detail="")`."""
    start = time.monotonic()
    done = 0
    with (_bar if _goes_to_stderr(logging.INFO) and sys.stderr.isatty() else _lines)(label, total) as show:

        def advance(count: int, detail: str = "") -> None:
            nonlocal done
            done += count
            state = _state(done, total, unit, time.monotonic() - start)
            show(done, f"{state}; {one_line(detail)}" if detail else state)

        advance(0)
        yield advance


@contextmanager
def _lines(label: str, total: int) -> Iterator[Callable[[int, str], None]]:
    shown_at = time.monotonic()

    def show(done: int, state: str) -> None:
        nonlocal shown_at
        if 0 < total <= done or time.monotonic() - shown_at >= LOG_INTERVAL_SECONDS:
            shown_at = time.monotonic()
            note(f"{label}: {state}")

    yield show


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[int, str], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[state]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(printable(label), total=total, state="")
        yield lambda done, state: bar.update(task, completed=done, state=state)
