"""A file opened as JSON, as a table or as lines, by its content alone."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..tables import is_workbook, workbook_rows
from ..text import decode, error_at, read_bytes
from ..wording import quoted
from .columns import CaptionOptions
from .json_file import JsonFile, looks_like_json
from .lines import Lines
from .parquet import is_parquet, parquet_as_json_lines
from .subtitles import LOOKS_LIKE_SUBTITLES, Subtitles
from .table import Table, sheet_table, text_table

Document = JsonFile | Table | Lines | Subtitles
_LONGEST_LINE = 1_000_000
_LONG_LINE = re.compile(f"^.{{{_LONGEST_LINE}}}.", re.MULTILINE)
_OTHER_KINDS = (
    (re.compile(r"\s*<(?:!doctype|html|\?xml)", re.I), "it is a web page or XML. Download the raw file"),
    (re.compile(r"\([dl]p\d+\n"), "it is a pickle, which could run code. Save it as JSON"),
)


def open_documents(
    path: Path, options: CaptionOptions, ids_only: bool, notes: list[str]
) -> Iterator[Document]:
    """The file's one document, or one for each sheet of a workbook that has captions."""
    data = read_bytes(path)
    if is_parquet(data):
        yield JsonFile(parquet_as_json_lines(data, path), path, options, ids_only)
        return
    if is_workbook(data):
        tables = [
            sheet_table(rows, name, path, options, ids_only)
            for name, rows in workbook_rows(data, path).items()
        ]
        if not tables:
            raise error_at(path, None, "the workbook is empty.")
        chosen = [table for table in tables if table.is_complete()] or tables[:1]
        if len(tables) > 1:
            read = ", ".join(quoted(table.sheet) for table in chosen)
            notes.append(f"{path}: of its {len(tables)} sheets, read {read}.")
        yield from chosen
        return
    text, note = decode(data, path, options.encoding)
    del data
    notes.extend([note] if note else [])
    if not text or text.isspace():
        raise error_at(path, None, "the file is empty.")
    for pattern, cause in _OTHER_KINDS:
        if pattern.match(text):
            raise error_at(path, None, f"not a caption file: {cause}.")
    if looks_like_json(text, path):
        yield JsonFile(text, path, options, ids_only)
    elif long := _LONG_LINE.search(text):
        cause = f"the line is over {_LONGEST_LINE:,} characters long, which is the limit."
        raise error_at(path, text.count("\n", 0, long.start()) + 1, cause)
    elif LOOKS_LIKE_SUBTITLES.match(text):
        yield Subtitles(text, path, options)
    else:
        yield text_table(text, path, options, ids_only) or Lines(text, path, options, ids_only)
