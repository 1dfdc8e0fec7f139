"""Reads the files that name videos: a text file of paths, or a table of spans in longer videos."""

# Paths are plain strings, as in discovery.
# ruff: noqa: PTH109, PTH111, PTH118

import math
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...artifacts.errors import InputError
from ...artifacts.stages import Source
from ...parsing.tables import Row, read_rows
from ...parsing.text import read_text

_TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx"})
LISTING_SUFFIXES = _TABLE_SUFFIXES | {".txt", ".lst", ".list"}

_HEADINGS = {
    "video_id": ("videoid", "clipid", "id"),
    "path": ("path", "videopath", "filepath", "file", "filename", "video"),
    "start": ("start", "starts", "startsec", "startseconds", "starttime", "begin", "from"),
    "end": ("end", "ends", "endsec", "endseconds", "endtime", "stop", "to"),
}
_TIME_WORDS = re.compile("start|begin|end|stop|duration|length|offset")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d*)?|[.,]\d+)(e[+-]?\d+)?\s*s?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # a fraction or thousands, by the country
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+\.\d+")


@dataclass(frozen=True)
class Entry:
    line: int
    source: Source
    video_id: str | None = None  # given by a table; else it comes from the path


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def read_listing(file: Path, encoding: str | None = None) -> list[Entry]:
    """The entries of a list or table. Some of their files may be missing, but not all."""
    if file.suffix.lower() in _TABLE_SUFFIXES:
        entries = _table(file, read_rows(file, encoding))
    else:
        lines = list(enumerate(read_text(file, encoding).split("\n"), 1))
        # Spreadsheets save a tab-separated table as .txt.
        headed = any(_is_header(re.split("[,;\t]", text)) for _, text in lines[:20])
        entries = _table(file, read_rows(file, encoding)) if headed else _paths(file, lines)
    if not entries:
        raise InputError(f"{file}: it names no videos")
    return _located(file, entries)


def _paths(file: Path, lines: Iterable[tuple[int, str]]) -> list[Entry]:
    entries: list[Entry] = []
    for line, text in lines:
        text = text.strip()
        if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":  # as file managers copy a path
            text = text[1:-1]
        elif text.startswith("#") and not _find(text, _bases(file)):
            continue
        if text:
            entries.append(Entry(line, Source(text)))
    if entries and _columns([entries[0].source.path]).keys() == {"path"}:
        return entries if _find(entries[0].source.path, _bases(file)) else entries[1:]
    return entries


def _table(file: Path, rows: list[Row]) -> list[Entry]:
    if all(not any(cells[1:]) for _, cells in rows):
        return _paths(file, ((line, cells[0]) for line, cells in rows))
    at = next((at for at, (_, cells) in enumerate(rows) if _is_header(cells)), None)
    if at is None:
        raise InputError(
            f"{file}, line {rows[0][0]}: no path column among {', '.join(map(repr, rows[0][1]))}. A table of "
            "videos has the header video_id,path,start,end. Give a caption file after --captions."
        )
    header = rows[at][1]
    columns = _checked_columns(f"{file}, line {rows[at][0]}", header)
    times = [columns[name] for name in ("start", "end") if name in columns]
    commas = any(_has_decimal_comma(cells[n]) for _, cells in rows[at + 1 :] for n in times if n < len(cells))
    entries: dict[object, Entry] = {}
    for line, cells in rows[at + 1 :]:
        if cells == header or (cells[0].startswith("#") and len(cells) == 1):
            continue
        where = f"{file}, line {line}"
        if any(cells[len(header) :]):
            raise InputError(f"{where}: more cells than the header's {len(header)}. Quote cells with commas.")
        if len(cells) <= max(columns.values()):
            raise InputError(f"{where}: only {len(cells)} of the header's {len(header)} cells")
        entry = _entry(where, line, {name: cells[number] for name, number in columns.items()}, commas)
        # A table may repeat a span for each of its captions.
        earlier = entries.setdefault(entry.video_id or entry.source, entry)
        if earlier.source != entry.source:
            raise InputError(f"{where}: the id {entry.video_id!r} names another span on line {earlier.line}")
    return list(entries.values())


def _is_header(cells: list[str]) -> bool:
    return "path" in _columns(cells) and sum(map(bool, cells)) > 1


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def _columns(header: list[str]) -> dict[str, int]:
    plain = [_plain(heading) for heading in header]
    found = {
        name: [plain.index(form) for form in forms if form in plain] for name, forms in _HEADINGS.items()
    }
    return {name: numbers[0] for name, numbers in found.items() if numbers}


def _checked_columns(where: str, header: list[str]) -> dict[str, int]:
    columns = _columns(header)
    for name, number in columns.items():
        if [_plain(heading) for heading in header].count(_plain(header[number])) > 1:
            raise InputError(f"{where}: two columns are named {name}")
    if not {"start", "end"} <= columns.keys():
        # Passing over start_frame or duration would silently give the whole video.
        for number, heading in enumerate(header):
            words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).lower())
            if number not in columns.values() and any(map(_TIME_WORDS.fullmatch, words)):
                raise InputError(
                    f"{where}: the column {heading!r} is not understood. Give spans as start and end, "
                    "in seconds, or remove the column to read whole videos."
                )
    if columns.keys() & {"start", "end"} and "video_id" not in columns:
        raise InputError(f"{where}: spans need a video_id column, to tell them apart")
    return columns


def _entry(where: str, line: int, cells: dict[str, str], commas: bool) -> Entry:
    for name in ("video_id", "path"):
        if cells.get(name) == "":
            raise InputError(f"{where}: the {name} is empty")
    video_id = cells.get("video_id")
    if video_id and (re.search("[\0-\x1f]", video_id) or {"", ".", ".."} & set(re.split(r"[/\\]", video_id))):
        raise InputError(
            f"{where}: {video_id!r} cannot be an id, since exports use ids as relative file names"
        )
    start, end = (_seconds(where, name, cells.get(name, ""), commas) for name in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise InputError(
            f"{where}: the end ({cells['end']}) is not after the start ({cells.get('start') or 0})"
        )
    return Entry(line, Source(cells["path"], start or None, end), video_id)


def _has_decimal_comma(text: str) -> bool:
    return "," in text and _TIME.fullmatch(text) is not None and not _GROUPED.fullmatch(text)


def _seconds(where: str, name: str, text: str, commas: bool) -> float | None:
    """commas: other times in the table show that its decimal mark is a comma."""
    if not text:
        return None
    if _GROUPED.fullmatch(text) and ("," in text) != commas:
        whole, part = text[:-4], text[-3:]
        raise InputError(
            f"{where}: the {name} {text!r} could mean {whole}.{part}0 or {whole}{part} seconds. "
            "Write one of those."
        )
    if _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    if match := _TIME.fullmatch(text):
        hours, minutes, number, exponent = match.groups()
        seconds = float(number.replace(",", ".") + (exponent or ""))
        total = float(hours or 0) * 3600 + float(minutes or 0) * 60 + seconds
        if math.isfinite(total) and not (minutes and seconds >= 60) and not (hours and float(minutes) >= 60):
            return round(total, 9)  # so that 1:02.1 and 62.1 are one span
    raise InputError(f"{where}: the {name} {text!r} is not a time such as 75.5, 1:15.5 or 0:01:15.5")


def _bases(file: Path) -> list[str]:
    return list(dict.fromkeys((os.path.realpath(file.parent), os.getcwd())))


def _find(path: str, bases: list[str]) -> str | None:
    """The path as written, else as it would be had it not come from Windows, macOS or a shell."""
    slashed = os.path.expanduser(path.replace("\\", "/"))
    forms = (path, slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed))
    # As UTF-8 bytes, so that a name is found under an ASCII locale too.
    places = (
        os.path.join(base, os.fsdecode(form.encode(errors="surrogateescape")))
        for base in bases
        for form in dict.fromkeys(forms)
    )
    return next(filter(os.path.lexists, places), None)


def _located(file: Path, entries: list[Entry]) -> list[Entry]:
    """Start all relative paths from one folder: the listing's or the current one, whichever has more."""
    for entry in entries:
        if is_url(entry.source.path):
            raise InputError(f"{file}, line {entry.line}: URLs are never opened; download the video first")
        if "\0" in entry.source.path:  # only a workbook can bring one
            raise InputError(f"{file}, line {entry.line}: a path cannot hold a NUL character")
    paths = dict.fromkeys(entry.source.path for entry in entries)
    tries = [(base, {path: _find(path, [base]) for path in paths}) for base in _bases(file)]
    base, found = max(tries, key=lambda tried: sum(map(bool, tried[1].values())))
    if not any(found.values()):
        raise InputError(
            f"{file}, line {entries[0].line}: no such file as {entries[0].source.path!r}, nor any other that "
            "it names, beside it or in the current folder. Give a caption file after --captions."
        )
    located: list[Entry] = []
    for entry in entries:
        path = entry.source.path
        here, there = (tries[side][1][path] for side in (0, -1))
        if here and there and os.path.realpath(here) != os.path.realpath(there):
            raise InputError(
                f"{file}, line {entry.line}: {path!r} could be {here} or {there}. Give it in full."
            )
        source = Source(
            found[path] or os.path.join(base, path), entry.source.start_seconds, entry.source.end_seconds
        )
        located.append(Entry(entry.line, source, entry.video_id))
    return located
