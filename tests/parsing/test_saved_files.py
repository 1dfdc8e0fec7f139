"""Files as people, Windows and spreadsheets save them give the clean file's result."""

import csv
import datetime
import io
import json
import zipfile
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import settings as trials
from hypothesis import strategies as st

from vidcap.artifacts import InputError
from vidcap.parsing.captions import read_captions
from vidcap.parsing.tables import read_rows

PAIRS = [
    ("007", 'A man, in a café, says "hi"'),
    ("1E5", "It’s a dog"),
    ("-4w_5_15", "=SUM(A1)"),
    ("NA", "a | b"),
]
CAPTIONS = {id_: [text] for id_, text in PAIRS}
TABLES = {
    "plain": ([["video_id", "caption"], *map(list, PAIRS)], CAPTIONS),
    "MSVD": (
        [
            ["VideoID", "Start", "End", "Language", "Description"],
            *([i, "1", "2", "English", t] for i, t in PAIRS),
        ],
        {f"{id_}_1_2": texts for id_, texts in CAPTIONS.items()},
    ),
    "Charades": (
        [["id", "script", "descriptions"], *([id_, "a;b;c", f"{text};x y"] for id_, text in PAIRS)],
        {id_: [text, "x y"] for id_, text in PAIRS},
    ),
}
TEXTS = [
    "".join(f"{id_} {text}\n" for id_, text in PAIRS),
    json.dumps(CAPTIONS, indent=1, ensure_ascii=False),
    "".join(json.dumps({"ID": id_, "Caption": text}, ensure_ascii=False) + "\n" for id_, text in PAIRS),
]
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "captions"


@st.composite
def saved_tables(draw):
    (header, *rows), captions = TABLES[draw(st.sampled_from(list(TABLES)))]
    case = draw(st.sampled_from([str, str.upper, str.title, " {} ".format]))
    rows = [[case(name) for name in header], *rows]
    if draw(st.booleans()):
        rows = [row[::-1] for row in rows]
    padding = [""] * draw(st.sampled_from([0, len(header)]))
    rows.insert(draw(st.integers(0, len(rows))), padding)
    titles = draw(
        st.sampled_from([[], [["Captions, final; v2", *padding[1:]]], [["Video", "2024"], padding]])
    )
    before, after = draw(st.sampled_from([[], [""]])), draw(st.sampled_from([[], ["", ""]]))
    return [before + row + after for row in titles + rows], captions


@trials(max_examples=300)
@given(saved_tables(), st.sampled_from(",;\t|"), st.booleans(), st.booleans(), ENCODINGS, LINE_ENDS)
def test_tables_saved_as_text(path, table, delimiter, declared, quote_all, encoding, line_end):
    text = io.StringIO()
    text.write(f"sep={delimiter}\n" if declared else "")
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(table[0])
    path.write_bytes(text.getvalue().replace("\n", line_end).encode(encoding))
    assert read_captions([path]).captions == table[1]


def save(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@trials(max_examples=20)
@given(saved_tables())
def test_tables_saved_as_workbooks(path, table):
    save(path, about=[["Read me"]], data=table[0])
    assert read_captions([path]).captions == table[1]


@given(st.sampled_from(TEXTS), ENCODINGS, LINE_ENDS, st.sampled_from(["\n", "\n\n", " \n"]))
def test_lines_and_json(path, text, encoding, line_end, spacing):
    path.write_bytes(("\n" + text).replace("\n", spacing).replace("\n", line_end).encode(encoding))
    found = read_captions([path])
    assert found.captions == CAPTIONS
    assert any("Windows-1252" in note and "café" in note for note in found.notes) == (encoding == "cp1252")


def test_a_workbooks_cells_are_read_as_they_are_shown(path):
    rows = [[7, 7.0, 1.5, None, True, datetime.date(2024, 1, 2), datetime.time(0, 1, 5)], [], ["  a ", "=A1"]]
    book = save(path, hidden=[["x"]], shown=rows)
    book["hidden"].sheet_state, book.active = "hidden", 1
    book["shown"]["A1"].number_format = "000"
    book.save(path)
    assert read_rows(path) == [
        (1, ["007", "7", "1.5", "", "TRUE", "2024-01-02", "00:01:05"]),
        (3, ["a", "=A1", "", "", "", "", ""]),
    ]


def test_what_excel_writes_shared_strings_results_and_errors(path):
    save(path, one=[["x"]])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    parts["xl/strings.xml"] = (
        f"<sst {space}><si><r><t>a </t></r><r><t>dog_x000D_</t></r><rPh><t>hint</t></rPh></si></sst>"
    )
    link = '<Relationship Id="s" Type="x/sharedStrings" Target="strings.xml"/></Relationships>'
    parts["xl/_rels/workbook.xml.rels"] = parts["xl/_rels/workbook.xml.rels"].replace(
        "</Relationships>", link
    )
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    entry = f'<Override PartName="/xl/strings.xml" ContentType="{kind}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", entry)
    parts["xl/worksheets/sheet1.xml"] = (
        f'<worksheet {space}><dimension ref="A1"/><sheetData><row><c t="e"><f>-abc_5_15</f><v>#NAME?</v></c>'
        '<c t="s"><v>0</v></c><c r="D1" t="str"><f>B1</f><v>result</v></c></row></sheetData></worksheet>'
    )
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    assert read_rows(path) == [(1, ["-abc_5_15", "a dog", "", "result"])]


def test_sheets_may_be_splits(path):
    save(path, Train=[["id", "caption"], ["a", "x y"]], Test=[["id", "caption"], ["b", "x y"]])
    assert read_captions([path]).splits == {"a": "train", "b": "test"}


PIECES = ["id", "caption", "split", "train", "v1", "vid1", "a dog", "#", "0", "é", *'\n\n\n,,;\t "[]{}:']
KEYS = st.sampled_from(
    ["id", "caption", "split", "videos", "sentences", "images", "annotations", "train", "0"]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 1, "", "a dog", "train"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)


@trials(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | VALUES.map(json.dumps))
def test_any_text_is_read_or_refused_but_never_crashes(path, text):
    path.write_text(text, "utf-8")
    with suppress(InputError):
        found = read_captions([path])
        assert all(id_ and texts and all(texts) for id_, texts in found.captions.items())
