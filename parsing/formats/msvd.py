"""MSVD's own files: the corpus table, and the mapping from YouTube clips to `vid1`, `vid2`, …"""

import re

from ..wording import quoted
from .contents import Contents
from .lines import Lines
from .plain_table import place_row, usable_id
from .table import Table

_SECONDS = re.compile(r"(\d{1,9})(?:[.,]00?)?")
_YOUTUBE_ID = re.compile(r"[\w-]{11}")
_SHORT_NAME = re.compile(r"vid(?:eo)?\d+")


def read_msvd_corpus(table: Table) -> Contents | None:
    video, start, end, language = map(table.column, ("videoid", "start", "end", "language"))
    if video is None or start is None or end is None or table.column("description") is None:
        return None
    # Anyone's table may have `video_id,start,end,description`, and its times are no part of the id.
    from_youtube = any(_YOUTUBE_ID.fullmatch(cells[video]) for _, cells in table.sample if cells[video:])
    if table.names[video].lower() != "videoid" and (language is None or not from_youtube):
        return None
    found, columns, width = Contents(table.path), table.columns(), len(table.names)
    assert columns.id is not None
    table.used_options |= columns.options
    found.took(table.names, columns)
    found.columns |= {table.names[index]: "ids" for index in (start, end) if columns.id == video}
    foreign = found.skipped["in other languages than English"]
    for line, cells in table.rows():
        spoken = cells[language].lower() if language is not None and language < len(cells) else ""
        if spoken not in ("english", "en", ""):
            foreign.append(line)
            continue
        cells = table.fitted(line, cells, width)
        id_, caption = cells[columns.id], cells[columns.captions[0]]
        if not usable_id(table, found, line, id_, bool(caption)):
            continue
        if columns.id == video:
            first, last = _SECONDS.fullmatch(cells[start]), _SECONDS.fullmatch(cells[end])
            if not first or not last:
                times = f"{quoted(cells[start])} and {quoted(cells[end])}"
                raise table.error(line, f"Start and End must be whole seconds, not {times}.")
            if not id_.endswith(times := f"_{int(first[1])}_{int(last[1])}") or _YOUTUBE_ID.fullmatch(id_):
                id_ += times  # some copies have joined them already
        found.add(id_, caption)
        if columns.split is not None:
            place_row(table, found, line, id_, cells[columns.split])
    return found


def read_youtube_mapping(document: Lines | Table) -> Contents | None:
    if isinstance(document, Table):
        if document.header:
            return None
        rows = ((line, list(filter(None, cells))) for line, cells in document.rows())
    else:
        rows = ((line, text.split()) for line, text in document.numbered())
    found = Contents(document.path)
    for line, cells in rows:
        if len(cells) == 2 and _SHORT_NAME.fullmatch(cells[1]):
            name, short = cells
        elif len(cells) == 2 and _SHORT_NAME.fullmatch(cells[0]) and re.search(r"_\d+_\d+", cells[1]):
            short, name = cells
        elif found.aliases:
            raise document.error(line, "expected a clip's name and its short name, such as `abc_5_15 vid1`.")
        elif line < 5 and len(cells) < 8 and not re.search(r"\d", cells[0]):  # a title or a header
            continue
        else:
            return None
        if found.aliases.setdefault(short, name) != name:
            raise document.error(line, f"{quoted(short)} already stands for {quoted(found.aliases[short])}.")
    return found if found.aliases else None
