"""Rows of text from CSV, TSV and xlsx files, whatever the dialect. No cell becomes a number."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .text import decode, error_at, read_bytes, split_lines

Row = tuple[int, list[str]]  # the line where it starts, and its cells
DELIMITERS = "\t,;|"
_SAMPLE_CHARACTERS = 50_000
_MOST_PADDED_CELLS = 256  # one stray cell far to the right must not widen every row
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)  # Excel's own first line
_COMMENTS = re.compile(r"(?:#(?: .*|#.*)?\n|[ \t]*\n)*")


def read_rows(path: Path, encoding: str | None = None) -> list[Row]:
    """The rows that hold anything, with stripped cells. Of a workbook, the first sheet that has some."""
    data = read_bytes(path)
    if is_workbook(data):
        rows = next(iter(workbook_rows(data, path).values()), [])
        width = min(max((len(cells) for _, cells in rows), default=0), _MOST_PADDED_CELLS)
        return [(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    text, _ = decode(data, path, encoding)
    return list(text_rows(text, find_delimiter(text) or ",", path))


def find_delimiter(text: str) -> str | None:
    """The delimiter that cuts the most rows into equally many cells, if any cuts one at all."""
    if declared := _DECLARED.match(text):
        return declared[1]
    sample = _without_preamble(text[:_SAMPLE_CHARACTERS])[1]

    def evenness(delimiter: str) -> tuple[int, bool, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
            widths.update(len(row) for row in rows if len(row) > 1)
        ranks = ((count, delimiter == "\t", width) for width, count in widths.items())
        return max(ranks, default=(0, False, 0))

    ranks = {delimiter: evenness(delimiter) for delimiter in DELIMITERS if delimiter in sample}
    return max((d for d in ranks if ranks[d][0]), key=ranks.__getitem__, default=None)


def _without_preamble(text: str) -> tuple[int, str]:
    """How many lines of `sep=;` and comments come first, and the text after them."""
    start = declared.end() if (declared := _DECLARED.match(text)) else 0
    end = comments.end() if (comments := _COMMENTS.match(text, start)) else start
    return text.count("\n", 0, end), text[end:]


def text_rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    skipped, text = _without_preamble(text)
    lines = split_lines(text)
    if delimiter == "\t" and not _quotes_whole_cells(text):
        reader = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    else:
        reader = csv.reader(_without_padding(lines, text, delimiter), _Strict, delimiter=delimiter)
    done, raw = 0, None
    while True:
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if "expected after" not in str(error) or reader.line_num > done + 1:
                raise error_at(path, skipped + done + 1, _cause(error)) from None
            raw = raw or text.split("\n")
            cells = _typed_cells(raw[done], delimiter)
        if cells is None:
            return
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield skipped + done + 1, cells
        done = reader.line_num


def _cause(error: csv.Error) -> str:
    cause = "a cell opens with a quote that does not close at the cell's end"
    if "limit" in str(error):
        cause = f"a cell is over {csv.field_size_limit():,} characters long, or its quote never closes"
    return f'{cause}. Put the whole cell in quotes, and double each quote inside it ("").'


def _typed_cells(line: str, delimiter: str) -> list[str]:
    """The cells of a line whose quotes were not doubled, as in `v1,"Stop" he says`."""
    mark = re.escape(delimiter)
    whole, loose = '"((?:[^"]|"")*)"', f'"([^"]*(?:"[^"{mark}]*"[^"]*)*)"'
    cells = re.findall(f" *(?:{whole}|{loose}|([^{mark}]*)) *{mark}", line + delimiter)
    return [doubled.replace('""', '"') or undoubled or bare for doubled, undoubled, bare in cells]


class _Strict(csv.excel):
    skipinitialspace = True
    strict = True


def _without_padding(lines: Iterable[str], text: str, delimiter: str) -> Iterable[str]:
    """Drop spaces after a closing quote, which a strict reader takes for a quote out of place."""
    padding = re.compile(rf'(?<=")(?<![^"]"") +(?={re.escape(delimiter)}|$)', re.MULTILINE)
    padded = any(f'" {after}' in text for after in (delimiter, "\n", " ")) or text.endswith('" ')
    return (padding.sub("", line) for line in lines) if padded else lines


def _quotes_whole_cells(text: str) -> bool:
    """Spreadsheets quote a TSV's cells as in CSV; in a script's TSV, a quote is part of the text."""
    if '"' not in text:
        return False
    try:
        for _ in csv.reader(_without_padding(split_lines(text), text, "\t"), _Strict, delimiter="\t"):
            pass
    except csv.Error:
        return False
    return True


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04") and b"xl/workbook" in data


def workbook_rows(data: bytes, path: Path) -> dict[str, list[Row]]:
    """The rows of each visible sheet that has any, by the sheet's name."""
    from .workbooks import sheet_rows

    try:
        return sheet_rows(data)
    except Exception as error:  # a damaged archive fails in zipfile, zlib or the XML parser, or lacks a part
        raise error_at(path, None, f"not a readable workbook ({error})") from error
