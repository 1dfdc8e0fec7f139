"""Workbooks that openpyxl alone would refuse or read differently."""

import datetime
import io
import zipfile

import openpyxl
import pytest
from openpyxl.utils.datetime import MAC_EPOCH

from vidcap.artifacts import InputError
from vidcap.parsing.tables import workbook_rows

SHEET = "xl/worksheets/sheet1.xml"
CELL = '<c r="A1" t="n"><v>1</v></c>'


def workbook(row, *edits, without=None, epoch=None):
    book, saved, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.epoch = epoch or book.epoch
    book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(edited, "w") as target:
        parts = {name: source.read(name).decode() for name in source.namelist() if name != without}
        for old, new in edits:
            assert any(old in text for text in parts.values())
            parts = {name: text.replace(old, new) for name, text in parts.items()}
        for name, text in parts.items():
            target.writestr(name, text)
    return edited.getvalue()


def cells(data):
    return workbook_rows(data, "book.xlsx")["Sheet"][0][1]


def test_the_strict_flavour():
    usual, strict = "schemas.openxmlformats.org", "purl.oclc.org/ooxml"
    data = workbook(
        [1, "a dog", datetime.date(2024, 1, 2)],
        (f"{usual}/spreadsheetml/2006/main", f"{strict}/spreadsheetml/main"),
        (f"{usual}/officeDocument/2006/relationships", f"{strict}/officeDocument/relationships"),
        ("<workbook ", '<workbook conformance="strict" '),
        (CELL, '<c t="d"><v>2024-01-02T10:00:00</v></c>'),
    )
    assert cells(data) == ["2024-01-02T10:00:00", "a dog", "2024-01-02"]


@pytest.mark.parametrize("epoch", [None, MAC_EPOCH])
def test_dates_and_durations(epoch):
    row = [datetime.datetime(2024, 1, 2, 3, 4), datetime.timedelta(seconds=65)]
    assert cells(workbook(row, epoch=epoch)) == ["2024-01-02 03:04:00", "00:01:05"]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('<c t="str"><f>""</f><v></v></c>', ""),
        ("<c><f>1+1</f><v>2</v></c>", "2"),
        ('<c t="e"><v>#N/A</v></c>', "#N/A"),
        ('<c t="e"><f t="array" ref="A1">-abc_5</f><v>#NAME?</v></c>', "-abc_5"),
        ('<c t="inlineStr"><is><t>say t="d" _x005F_x000D_</t></is></c>', 'say t="d" _x000D_'),
    ],
)
def test_formulas_errors_and_escapes(cell, text):
    assert cells(workbook([1, "b"], (CELL, cell))) == [text, "b"]


@pytest.mark.parametrize(
    "edit",
    [
        ("</fills>", "<fill/></fills>"),
        ('<family val="2"', '<family val="34"'),
        ("<pageMargins", '<pageSetup orientation="sideways"/><pageMargins'),
        ("<workbookView ", '<workbookView unknown="1" '),
    ],
)
def test_a_slip_in_the_looks_does_not_matter(edit):
    assert cells(workbook(["a"], edit)) == ["a"]


def test_a_missing_sheet_or_an_impossible_date_is_refused():
    impossible = workbook([datetime.date(2024, 1, 2)], ("<v>45293</v>", "<v>99999999</v>"))
    for data in (workbook(["a"], without=SHEET), impossible):
        with pytest.raises(InputError, match="not a readable workbook"):
            cells(data)
