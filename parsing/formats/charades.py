"""Charades: the captions are the `descriptions`, joined by `;`. The `script` is what actors were told."""

from dataclasses import replace

from .contents import Contents
from .plain_table import place_row, usable_id
from .table import Table


def read_charades(table: Table) -> Contents | None:
    descriptions, columns = table.column("descriptions"), table.columns()
    if columns.id is None or descriptions is None or table.column("script") is None:
        return None
    if "caption_column" in columns.options and descriptions not in columns.captions:
        return None
    found, width = Contents(table.path), len(table.names)
    table.used_options |= columns.options
    found.took(table.names, replace(columns, captions=(descriptions,)))
    for line, cells in table.rows():
        cells = table.fitted(line, cells, width)
        if usable_id(table, found, line, id_ := cells[columns.id], bool(cells[descriptions])):
            for caption in cells[descriptions].split(";"):
                found.add(id_, caption)
            if columns.split is not None:
                place_row(table, found, line, id_, cells[columns.split])
    return found
