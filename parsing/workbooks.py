"""An xlsx workbook's cells, as the text that the spreadsheet shows."""

import io
import re
from datetime import datetime, time
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape


def sheet_rows(data: bytes) -> dict[str, list[tuple[int, list[str]]]]:
    # Typed text such as `=SUM(A1)` or `-4wsuPCjDBc_5_15` becomes a formula. Where that has no
    # result, or an error for one, the text itself is what was meant.
    formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
    results: Any = None
    sheets = {}
    for sheet in formulas.worksheets:
        if sheet.sheet_state != "visible":
            continue
        rows = _cells(sheet)
        texts = [[_shown(cell) for cell in row] for row in rows]
        if any(cell.data_type == "f" for row in rows for cell in row):
            results = results or openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for row, text in zip(_cells(results[sheet.title]), texts, strict=True):
                for index, cell in enumerate(row):
                    if cell.data_type == "e":
                        text[index] = re.sub(r"^=(?=[-+])", "", text[index])
                    elif cell.value is not None or cell.data_type == "str":
                        text[index] = _shown(cell)
        if filled := [(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]:
            sheets[sheet.title] = filled
    return sheets


def _cells(sheet: Any) -> list[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some writers declare a wrong size, which would cut the sheet short
    return list(sheet.iter_rows())


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return unescape(value).strip()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value)
