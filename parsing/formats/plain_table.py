"""Any table with a column of ids and one or more of captions, with a header or without."""

import ast
import json
import re
import warnings
from collections.abc import Iterator

from ..splits import split_named
from ..wording import counted, quoted
from .columns import Columns, choice_note, find_columns, missing_column
from .contents import Contents, Span
from .table import Table, usual_width
from .times import spans_of, time_columns

_SPREADSHEET_ERRORS = ("#NAME?", "#VALUE!", "#REF!", "#N/A", "#NUM!", "#DIV/0!", "#ERROR!")
_LIST = re.compile(r"""\[\s*(?:["'{].*)?\]""", re.DOTALL)


def read_table(table: Table) -> Contents:
    found = Contents(table.path)
    columns, width = _named_columns(table, found) if table.header else _numbered_columns(table)
    assert columns.id is not None
    table.used_options |= columns.options
    found.is_list = not columns.captions
    found.took(table.names or [f"column {number + 1}" for number in range(width)], columns)
    times = time_columns(tuple(table.names))
    found.has_times = bool(times)
    found.columns |= {table.names[index]: "times" for index in times if table.options.timed}
    loose = not table.header and width == 2 and table.delimiter in (",", ";", "|")
    lines = table.text.split("\n") if loose else []
    for line, cells in table.rows():
        if len(cells) != width:
            if loose and any(cells[2:]) and not re.search(rf'(?:^|[{table.delimiter}]) *"', lines[line - 1]):
                cells = [cells[0], lines[line - 1].partition(table.delimiter)[2]]  # an `id,caption` line
            elif table.delimiter and _lacks_caption(cells, columns):
                raise table.error(line, f"{len(cells)} cells, but the table has {width} columns.")
            cells = table.fitted(line, cells, width)
        texts = [cells[index] for index in columns.captions]
        if not usable_id(table, found, line, id_ := cells[columns.id], any(texts)):
            continue
        found.name(id_)
        for text in texts if len(texts) == 1 else list(filter(None, texts)) or texts[:1]:
            captions = _listed(text) if text[:1] == "[" else (text,)
            spans = _spans(table, line, [cells[index] for index in times], len(captions)) if times else None
            for caption in captions:
                found.add(id_, caption, next(spans) if spans else None)
        if columns.split is not None:
            place_row(table, found, line, id_, cells[columns.split])
    if table.sheet and (split := split_named(table.sheet)) and not found.splits:
        found.splits = dict.fromkeys(found.captions, split)
        found.notes.append(f"the name of sheet {quoted(table.sheet)} puts its videos in the {split} split.")
    return found


def _spans(table: Table, line: int, cells: list[str], count: int) -> Iterator[Span] | None:
    if not (table.options.timed and any(cells)):
        return None
    try:
        return iter(spans_of(cells, count))
    except ValueError as error:
        raise table.error(line, str(error)) from None


def _lacks_caption(cells: list[str], columns: Columns) -> bool:
    """Whether a short row has its split where the caption should be."""
    return len(cells) - 1 in columns.captions and columns.split == len(cells) and bool(split_named(cells[-1]))


def usable_id(table: Table, found: Contents, line: int, id_: str, has_caption: bool) -> bool:
    if not id_ and has_caption:
        raise table.error(line, "a caption with no id. Write the video's id on every row.")
    if id_ in _SPREADSHEET_ERRORS:  # what Excel makes of an id that starts with "-"
        found.skipped[f"whose id a spreadsheet has replaced by {id_}"].append(line)
        return False
    return bool(id_)


def place_row(table: Table, found: Contents, line: int, id_: str, split: str) -> None:
    if cause := found.place(id_, split):
        found.split_fault = table.error(line, cause)


def _named_columns(table: Table, found: Contents) -> tuple[Columns, int]:
    assert table.header
    (line, names), columns = table.header, table.columns()
    if columns.id is None:
        kind = "id" if columns.captions or table.ids_only or table.options.caption_column else "caption"
        raise table.error(line, missing_column(kind, names, table.options))
    lists_ids = sum(map(bool, names)) == 1 and usual_width(table.sample) <= len(names)
    if not (columns.captions or table.ids_only or lists_ids or columns.lists_splits(names)):
        raise table.error(line, missing_column("caption", names, table.options))
    found.notes += choice_note(names, columns, table.options, ids=True)
    return columns, max(index for index, name in enumerate(names, 1) if name)


def _numbered_columns(table: Table) -> tuple[Columns, int]:
    width = usual_width(table.sample)
    chosen = find_columns([""] * width, table.options)
    if chosen.id is not None and (chosen.captions or table.ids_only):
        return chosen, width
    rows = [cells for _, cells in table.sample if len(cells) >= width]
    splits = [i for i in range(1, width) if 2 * sum(bool(split_named(row[i])) for row in rows) > len(rows)]
    others = [index for index in range(1, width) if index not in splits[:1]]
    if len(others) > 1 and not table.ids_only:
        if table.delimiter == "," and not splits and ',"' not in table.text and _is_prose(table):
            return Columns(0, (1,), None), 2
        cure = f"Add one, or number the columns with --id-column and {table.options.caption_flag}."
        raise table.error(table.sample[0][0], f"{counted(width, 'column')} and no header. {cure}")
    wordy = 2 * sum(row[0].count(" ") > 1 for row in rows) > len(rows)
    if wordy and others and not table.ids_only and all(" " not in row[others[0]] for row in rows):
        cure = f"If so, pass --id-column {others[0] + 1} {table.options.caption_flag} 1."
        raise table.error(table.sample[0][0], f"there is no header, and captions seem to come first. {cure}")
    return Columns(0, tuple(others[:1]), next(iter(splits), None)), width


def _is_prose(table: Table) -> bool:
    """Whether, on each line, only the commas after the first have a space behind them."""
    return not re.search(r"^[^,\n]*,(?: |.*,\S)", table.text[:50_000], re.MULTILINE)


def _listed(cell: str) -> list[str]:
    """The captions in a cell that holds a list of them, as pandas or a JSON writer leaves it."""
    items = None
    if _LIST.fullmatch(cell):
        try:
            items = json.loads(cell)
        except (ValueError, RecursionError):
            try:
                with warnings.catch_warnings(action="ignore"):
                    # NumPy prints its arrays without commas, which Python would read as one string.
                    items = ast.literal_eval(re.sub(r"""(?<=['"])\s+(?=['"]\w)""", ", ", cell))
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                pass
    if not isinstance(items, list):
        return [cell]
    items = [item.get("caption") if isinstance(item, dict) else item for item in items]
    texts = [item for item in items if isinstance(item, str)]
    return (texts or [""]) if len(texts) == len(items) else [cell]
