"""Notes and progress, on standard error: a bar on a terminal, and plain lines in a log file."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from ..parsing.wording import counted as counted

LOG_INTERVAL_SECONDS = 10
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that an id or a caption cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def some(names: Iterable[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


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
def progress(label: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Show progress while the block runs. Yields `advance(count)`."""
    start = time.monotonic()
    done = 0
    with (_bar if sys.stderr.isatty() else _lines)(label, total) as show:

        def advance(count: int) -> None:
            nonlocal done
            done += count
            show(done, _state(done, total, unit, time.monotonic() - start))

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
