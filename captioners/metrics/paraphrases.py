"""The part of METEOR's paraphrase table that some captions can use.

Loading all 5 million pairs is most of METEOR's time and memory. A pair with a run of letters that
no caption has can never match, so leaving it out changes no score.
"""

import gzip
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress
from pathlib import Path

_BLOCK_BYTES = 1 << 17
_MOST_RUNS = 100  # more than any word of the table has letters
_LETTERS_ONLY = bytes(byte if byte in b"\nabcdefghijklmnopqrstuvwxyz" else ord(" ") for byte in range(256))


def possible_runs(tokens: Iterable[str]) -> set[bytes]:
    """Every run of letters that METEOR could see. It joins some: "u.s." becomes "us"."""
    found = set()
    for token in set(tokens):
        runs = re.findall(b"[a-z]+", token.encode(errors="replace"))
        for start in range(len(runs)):
            found.update(accumulate(runs[start : start + _MOST_RUNS]))
    return found


def write_usable(table: Path, runs: set[bytes], to: Path) -> None:
    def usable(phrases: Iterable[bytes]) -> Iterator[bool]:
        masked = b"\n".join(phrases).translate(_LETTERS_ONLY).split(b"\n")
        return map(runs.issuperset, map(bytes.split, masked))

    with gzip.open(to, "wb", compresslevel=1) as file:
        for lines in _blocks(table):  # three lines a pair: a probability, a phrase, and its paraphrase
            distinct = set(phrases := lines[1::3])
            wanted = set(compress(distinct, usable(distinct)))
            places = list(compress(range(2, len(lines), 3), map(wanted.__contains__, phrases)))
            kept = compress(places, usable(map(lines.__getitem__, places)))
            file.write(b"".join([b"%b\n%b\n%b\n" % (lines[i - 2], lines[i - 1], lines[i]) for i in kept]))


def _blocks(table: Path) -> Iterator[list[bytes]]:
    with gzip.open(table) as file:
        rest = b""
        while block := file.read(_BLOCK_BYTES):
            lines = (rest + block).split(b"\n")
            whole = (len(lines) - 1) // 3 * 3
            rest = b"\n".join(lines[whole:])
            del lines[whole:]
            yield lines
