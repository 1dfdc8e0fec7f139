"""An xlsx workbook's cells, as the text that the spreadsheet shows.

openpyxl takes several times as long, and gives a formula or its result but not both. It is the
tests' oracle, and knows the number formats.
"""

import io
import posixpath
import re
from collections.abc import Iterator
from datetime import datetime, time
from functools import lru_cache
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape

_is_date = lru_cache(maxsize=256)(is_date_format)


def sheet_rows(data: bytes) -> dict[str, list[tuple[int, list[str]]]]:
    with ZipFile(io.BytesIO(data)) as archive:
        book = _Workbook(archive)
        return {name: rows for name, part in book.sheets.items() if (rows := list(book.rows(part)))}


class _Workbook:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        book = fromstring(archive.read("xl/workbook.xml"))
        self._ns = book.tag.removesuffix("workbook")  # Excel's strict flavour has a namespace of its own
        by_id, by_kind = {}, {}
        for link in fromstring(archive.read("xl/_rels/workbook.xml.rels")):
            part = posixpath.normpath(posixpath.join("/xl", link.attrib["Target"])).lstrip("/")
            by_id[link.attrib["Id"]] = by_kind[link.attrib["Type"].rpartition("/")[2]] = part
        self.sheets = {
            sheet.attrib["name"]: by_id[next(v for key, v in sheet.attrib.items() if key.endswith("}id"))]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            if sheet.get("state", "visible") == "visible"
        }
        from_1904 = any(e.get("date1904") in ("1", "true") for e in book.iterfind("{*}workbookPr"))
        self._epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
        shared = by_kind.get("sharedStrings")
        self._strings = [self._text(item) for item in self._each(shared, "si")] if shared else []
        self._formats = self._number_formats(by_kind["styles"]) if "styles" in by_kind else {}

    def _each(self, part: str, name: str) -> Iterator[Element]:
        tag = self._ns + name
        with self._archive.open(part) as file:
            for _, element in iterparse(file):
                if element.tag == tag:
                    yield element
                    element.clear()

    def _number_formats(self, part: str) -> dict[str, str]:
        styles = fromstring(self._archive.read(part))
        own = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = BUILTIN_FORMATS | {int(e.attrib["numFmtId"]): e.attrib["formatCode"] for e in own}
        used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        return {str(index): codes.get(int(style.get("numFmtId", 0)), "") for index, style in used}

    def _text(self, item: Element) -> str:
        """Plain text, or runs in several fonts, without the phonetic hints beside them."""
        plain = self._ns + "t"
        text = item.findtext(plain) or "".join(
            run.findtext(plain, "") for run in item.findall(self._ns + "r")
        )
        return unescape(text) if "_x" in text else text

    def rows(self, part: str) -> Iterator[tuple[int, list[str]]]:
        line = 0
        for row in self._each(part, "row"):
            line, column, cells = int(row.get("r") or line + 1), 0, []
            for cell in row:
                place = cell.get("r")
                column = column_index_from_string(place.rstrip("0123456789")) if place else column + 1
                if text := self._shown(cell).strip():
                    cells += [""] * (column - 1 - len(cells))
                    cells.append(text)
            if cells:
                yield line, cells

    def _shown(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext(self._ns + "v")
        if kind == "s" and value:
            return self._strings[int(value)]
        if kind == "inlineStr":
            return "".join(map(self._text, cell))
        # Typed text such as `=SUM(A1)` or `-4wsuPCjDBc_5_15` becomes a formula. Where that has no
        # result, or an error for one, the text itself is what was meant.
        if (kind == "e" or (not value and kind != "str")) and (formula := cell.findtext(self._ns + "f")):
            return formula if formula[0] in "+-" else f"={formula}"
        if kind == "b":
            return "TRUE" if value == "1" else "FALSE"
        if kind != "n" or not value:
            return unescape(value or "")
        return self._number(value, self._formats.get(cell.get("s", "0"), ""))

    def _number(self, value: str, code: str) -> str:
        number = int(value) if value.isdecimal() else float(value)
        if _is_date(code):
            moment = from_excel(number, self._epoch)
            return str(moment.date() if isinstance(moment, datetime) and moment.time() == time() else moment)
        if number != int(number):
            return str(number)
        return str(int(number)).zfill(len(code) if re.fullmatch("0+", code) else 0)
