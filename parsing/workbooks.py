"""An xlsx workbook's cells, as the text that the spreadsheet shows."""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.datetime import from_excel, to_excel
from openpyxl.utils.escape import unescape

from ..artifacts.files import expands

_MOST_CELLS = 10_000_000  # of a sheet, counting the empty ones before a row's last
_LOOKS = b"fonts fills borders dxfs colors cellStyles bookViews definedNames sheetPr sheetViews cols rPr rPh"
_EDITS = {
    # openpyxl does not know the namespaces of Excel's Strict flavour,
    rb"purl\.oclc\.org/ooxml/(\w+)/(main|relationships)": rb"schemas.openxmlformats.org/\1/2006/\2",
    # stops at other programs' slips in what holds no text, believes a wrong <dimension>,
    rb"(?s)<((?:\w+:)?(?:dimension|%b))\b(?:[^>]*/>|.*?</\1>)" % _LOOKS.replace(b" ", b"|"): b"",
    rb"(?s)(</(?:\w+:)?sheetData>|<sheetData/>).*(</)": rb"\1\2",
    # and rewrites ISO dates, shared formulas and escaped underscores.
    rb' t="d"(?=[^<>]*>)': b' t="str"',
    rb' t="(?:shared|array|dataTable)"(?=[^<>]*>)': b"",
    rb"_x005F_": b"_x005f_",
}


def sheet_rows(data: bytes) -> dict[str, list[tuple[int, list[str]]]]:
    edited, has_formulas = io.BytesIO(), False
    with ZipFile(io.BytesIO(data)) as source, ZipFile(edited, "w") as target:
        if expands(sum(each.file_size for each in source.infolist()), len(data)):
            raise ValueError("it expands to over 200 times its size, which is the limit")
        for name in filter(re.compile(r"(?!docProps/).*\.(xml|rels)$").match, set(source.namelist())):
            part = source.read(name)
            for pattern, replacement in _EDITS.items():
                part = re.sub(pattern, replacement, part)
            has_formulas = has_formulas or bool(re.search(rb"</(?:\w+:)?f>", part))
            target.writestr(name, part)
    with warnings.catch_warnings(action="ignore"):
        results = _visible_sheets(edited, data_only=True)
        typed = _visible_sheets(edited, data_only=False) if has_formulas else {}
        warnings.simplefilter("error", UserWarning)  # or a date out of range would read as "#VALUE!"
        return {name: rows for name in results if (rows := list(_rows(results[name], typed.get(name))))}


def _visible_sheets(file: io.BytesIO, data_only: bool) -> dict[str, Any]:
    """Unlike `load_workbook`, which it underlies, the reader also lists a sheet whose part is missing."""
    reader: Any = ExcelReader(file, read_only=True, data_only=data_only, keep_links=False)
    reader.read()
    sheets = [reader.wb[sheet.name] for sheet in reader.parser.sheets if sheet.state == "visible"]
    return {sheet.title: sheet for sheet in sheets if sheet in reader.wb.worksheets}


def _rows(results: Any, typed: Any) -> Iterator[tuple[int, list[str]]]:
    pairs = zip(results.rows, typed.rows, strict=True) if typed else ((row, row) for row in results.rows)
    count = 0
    for line, pair in enumerate(pairs, 1):
        if (count := count + 1 + len(pair[0])) > _MOST_CELLS:
            raise ValueError(
                f"by row {line} it has over {_MOST_CELLS:,} cells, which is the limit. Save it as CSV"
            )
        cells = [_shown(*cell).strip() for cell in zip(*pair, strict=True)]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _shown(cell: Any, typed: Any) -> str:
    value, formula = cell.value, typed.value[1:] if typed.data_type == "f" else ""
    # Typed text such as `=SUM(A1)` or `-4wsuPCjDBc_5_15` becomes a formula. Where that has no
    # result, or an error for one, the text itself is what was meant.
    if formula and (cell.data_type == "e" or (value is None and cell.data_type != "str")):
        return formula if formula[0] in "+-" else f"={formula}"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(code) if re.fullmatch("0+", code := cell.number_format) else 0)
    if isinstance(value, timedelta):
        value = from_excel(to_excel(value), cell.parent.parent.epoch)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else unescape(str(value))
