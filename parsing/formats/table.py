"""Finding a table in a file: its delimiter, and its header below any titles."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from ...artifacts.errors import InputError
from ..tables import DELIMITERS, Row, find_delimiter, text_rows
from ..text import error_at
from ..wording import quoted
from .columns import COLUMN_OPTIONS, CaptionOptions, Columns, find_columns, is_column_name, plain_name

_SAMPLE_ROWS = 60
# Spreadsheets keep text from being a formula by an apostrophe, or by writing it as ="007".
_GUARDED = re.compile(r"""'(?='*\s*[=+@-])(.*)|="([^"]*)\"""", re.DOTALL)
_NEXT_ROW = r"\n[^\s{0}]*\d[^\s{0}]*{0}[^\s\d]"


@dataclass
class Table:
    path: Path
    options: CaptionOptions
    ids_only: bool
    header: Row | None
    sample: list[Row]  # the first rows below the header
    titles: list[int]  # the lines above both
    text: str = ""
    delimiter: str = ""  # empty for a sheet, whose rows are all in `sample`
    sheet: str = ""
    used_options: set[str] = field(default_factory=set)

    @property
    def names(self) -> list[str]:
        return self.header[1] if self.header else []

    def columns(self) -> Columns:
        return find_columns(self.names, self.options)

    def is_complete(self) -> bool:
        return self.header is not None and _has_both(self.names, self.options)

    def column(self, name: str) -> int | None:
        return next((index for index, own in enumerate(self.names) if plain_name(own) == name), None)

    def error(self, line: int, cause: str) -> InputError:
        return error_at(self.path, line, f"in sheet {quoted(self.sheet)}, {cause}" if self.sheet else cause)

    def rows(self) -> Iterator[Row]:
        """The rows of data, as long or short as they were written."""
        rows = text_rows(self.text, self.delimiter, self.path) if self.delimiter else self.sample
        top, names = self.header[0] if self.header else max(self.titles, default=0), self.names
        next_row = re.compile(_NEXT_ROW.format(re.escape(self.delimiter or ",")))
        for line, cells in rows:
            if line <= top or cells == names or cells[0].startswith("# "):  # joined files repeat the header
                continue
            for index, cell in enumerate(cells if self.delimiter else ()):
                if cell[:1] in "'=" and (guarded := _GUARDED.fullmatch(cell)):
                    cells[index] = guarded[1] or guarded[2]
                elif "\n" in cell and next_row.search(cell):
                    raise self.error(line, "a quote opens here, and takes the next rows into one cell.")
            yield line, cells

    def fitted(self, line: int, cells: list[str], width: int) -> list[str]:
        """A row at the table's width. Cells past that, or one cell that is no id, show a broken row."""
        if any(cells[width:]):
            cure = f'Put a caption that holds "{self.delimiter}" in quotes.' if self.delimiter else ""
            filled = max(index for index, cell in enumerate(cells, 1) if cell)
            raise self.error(line, f"{filled} cells, but the table has {width} columns. {cure}".strip())
        if self.delimiter and len(cells) == 1 < width and re.search(rf"[\s{DELIMITERS}]", cells[0]):
            raise self.error(line, f"1 cell, but the table has {width} columns: {quoted(cells[0])}.")
        return cells + [""] * (width - len(cells))


def _by_name(options: CaptionOptions) -> CaptionOptions:
    """A column's number fits any row, so it cannot tell which is the header."""
    numbered = [name for name in COLUMN_OPTIONS if (getattr(options, name) or "").isdecimal()]
    return replace(options, **dict.fromkeys(numbered))


def _has_both(names: list[str], options: CaptionOptions) -> bool:
    columns = find_columns(names, _by_name(options))
    return columns.id is not None and bool(columns.captions)


def usual_width(rows: list[Row]) -> int:
    widths = Counter(max(index for index, cell in enumerate(cells, 1) if cell) for _, cells in rows)
    return max(widths, key=lambda width: (width > 1, widths[width]), default=0)


def _header(rows: list[Row], options: CaptionOptions) -> tuple[Row | None, list[Row], list[int]]:
    """The header, if there is one, the rows of data, and the lines of any titles."""
    top = rows[:_SAMPLE_ROWS]
    lines = [line for line, _ in top]
    for index, (_, cells) in enumerate(top):
        if _has_both(cells, options):
            return rows[index], rows[index + 1 :], lines[:index]
    # A title fills one cell. But so does an id whose caption is empty, and that has a digit and no space.
    wide = any(sum(map(bool, cells)) > 1 for _, cells in top)
    for index, (_, cells) in enumerate(top):
        filled = [cell for cell in cells if cell]
        if wide and len(filled) == 1 and not re.fullmatch(r"\S*\d\S*", filled[0]):
            continue
        if _is_header(filled, top[index + 1 :], options):
            return rows[index], rows[index + 1 :], lines[:index]
        return None, rows[index:], lines[:index]
    return None, rows, []


def _is_header(cells: list[str], below: list[Row], options: CaptionOptions) -> bool:
    if any(map(is_column_name, cells)) or find_columns(cells, _by_name(options)).options:
        return True
    if len(cells) == 1 or not below or any(cells[0] == row[0] for _, row in below):
        return False
    if re.search(r"\d|\.\w", cells[0]):
        return False
    numbered = all(re.search(r"\d", row[0]) for _, row in below)
    return numbered or max(len(cell.split()) for cell in cells) < 3


def sheet_table(rows: list[Row], sheet: str, path: Path, options: CaptionOptions, ids_only: bool) -> Table:
    return Table(path, options, ids_only, *_header(rows, options), sheet=sheet)


def text_table(text: str, path: Path, options: CaptionOptions, ids_only: bool) -> Table | None:
    """The table in the text, or None if its delimiters are only the punctuation of `id caption` lines."""
    likeliest = find_delimiter(text)
    if likeliest is None:
        return None
    head = text[:200_000]
    samples = {}
    for delimiter in dict.fromkeys(likeliest + DELIMITERS):
        rows = samples[delimiter] = []
        with suppress(InputError):  # reading the whole table reports it
            rows.extend(islice(text_rows(head, delimiter, path), _SAMPLE_ROWS))
        if any(_has_both(cells, options) for _, cells in rows):
            return Table(path, options, ids_only, *_header(rows, options), text, delimiter)
    for delimiter, rows in samples.items():
        if _divides(head, delimiter, rows, options):
            return Table(path, options, ids_only, *_header(rows, options), text, delimiter)
    return None


def _divides(text: str, delimiter: str, rows: list[Row], options: CaptionOptions) -> bool:
    lines = [
        line for line in text.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS] if line.strip() and line[0] != "#"
    ]
    cut = [line.strip(" ") for line in lines if delimiter in line.rstrip("\t")]
    if 2 * len(cut) < len(lines) or not cut:
        return False
    if delimiter == "\t" or _is_header(next((row for _, row in rows if len(row) > 1), [""]), [], options):
        return True
    # In prose, the mark comes after some words and before a space.
    mark = re.escape(delimiter)
    tight = re.compile(rf'(?:"[^"]*"|[^\s{mark}]*) ?{mark}|[^{mark}]*{mark}[^\s\d]')
    return 2 * sum(bool(tight.match(line)) for line in cut) >= len(lines)
