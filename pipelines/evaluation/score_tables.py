"""Scores as tables: × 100 for the terminal, and on COCO's scale in files for spreadsheets."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...artifacts.errors import require
from ...artifacts.files import write_atomically
from ..console import one_line

HEADINGS = {
    **{f"Bleu_{n}": f"BLEU-{n}" for n in range(1, 5)},
    **{"METEOR": "METEOR", "ROUGE_L": "ROUGE-L", "CIDEr": "CIDEr-D"},
}
_FORMULA = re.compile(r"'*\s*[=+@-]")
_Cell = str | float


def terminal_table(rows: Sequence[tuple[str, Mapping[str, float], str]]) -> str:
    """Each row is a label, its scores and a remark."""
    keys = list(rows[0][1])
    labels = [one_line(label) for label, _, _ in rows]
    headings = HEADINGS | {"fit": "Fit"}
    width = max(map(len, labels))
    lines = [" " * width + "".join(f"{headings[key]:>9}" for key in keys)]
    for label, (_, scores, remark) in zip(labels, rows, strict=True):
        figures = "".join(f"{100 * scores[key]:9.1f}" for key in keys)
        lines.append(f"{label:<{width}}{figures}  {one_line(remark)}".rstrip())
    return "\n".join(lines)


def check_target(path: Path, inputs: Sequence[Path]) -> None:
    require(path.suffix.lower() in (".csv", ".tsv", ".xlsx"), f"{path}: must end in .csv, .tsv or .xlsx.")
    require(path.parent.is_dir(), f"{path}: there is no folder {path.parent}.")
    require(not path.is_dir(), f"{path}: is a folder.")
    is_input = path.exists() and any(other.exists() and path.samefile(other) for other in inputs)
    require(not is_input, f"{path}: is one of the inputs, and would be overwritten.")


def write_table(path: Path, videos: Mapping[str, Mapping[str, float]], captions: Mapping[str, str]) -> None:
    rows: list[list[_Cell]] = [["video_id", "caption", *next(iter(videos.values()))]]
    rows += [[one_line(id_), one_line(captions[id_]), *scores.values()] for id_, scores in videos.items()]
    suffix = path.suffix.lower()
    write_atomically(
        path, _workbook(rows) if suffix == ".xlsx" else delimited(rows, "\t" if suffix == ".tsv" else ",")
    )


def delimited(rows: list[list[_Cell]], delimiter: str) -> bytes:
    """An apostrophe keeps a cell from being a formula. Our readers take it off again."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row
        )
    # Without the mark, Excel reads UTF-8 as Windows-1252.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def _workbook(rows: list[list[_Cell]]) -> bytes:
    from openpyxl import Workbook

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "scores", "A2"
    for line, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            if isinstance(value, str):
                cell = sheet.cell(line, column, re.sub("[\ufffe\uffff]", "\ufffd", value))  # not XML
                cell.data_type, cell.number_format = "s", "@"
            else:
                sheet.cell(line, column, value).number_format = "0.0000"
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()
