"""Ids, captions and splits, out of the JSON values that hold them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..wording import quoted
from .columns import find_columns, missing_column
from .contents import Contents, Span
from .json_file import JsonFile, Number, Place
from .times import spans_of, time_columns

_ANSWERING = ("gpt", "assistant", "model")


def is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def id_of(file: JsonFile, value: Any, place: Place) -> str:
    if type(value) is list and len(value) == 1:  # as in "videos": ["a.mp4"]
        value = value[0]
    if type(value) is Number:  # pandas turns whole numbers into 7.0 where a column has a gap
        return str(value).removesuffix(".0")
    if not isinstance(value, str) or not (id_ := value.strip()):
        raise file.error(place, f"an id must be text or a number, not {str(value)[:40] or 'empty'}.")
    return id_


def add_captions(
    file: JsonFile, found: Contents, id_: str, value: Any, place: Place, spans: Iterator[Span] | None = None
) -> None:
    """`value` is a caption, a record that has some, or a list of these or of lists of words."""
    if type(value) is str:
        found.add(id_, value, next(spans, None) if spans else None)
    elif value is None or value == []:
        found.add(id_, "")
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, list) and all(type(word) is str for word in item):
                item = " ".join(item)
            add_captions(file, found, id_, item, place, spans)
    elif isinstance(value, dict):
        _add_record(file, found, id_, value, place)
    elif file.ids_only:
        found.name(id_)
    else:
        raise file.error(place, f"a caption of {quoted(id_)} must be text, not {value}.")


def _add_record(file: JsonFile, found: Contents, id_: str, record: dict[str, Any], place: Place) -> None:
    found.name(id_)
    if (speaker := record.get("from", record.get("role"))) and (
        said := record.get("value", record.get("content"))
    ):
        found.layout = "conversations, of which the model's turns are the captions"
        if str(speaker).lower() in _ANSWERING:
            add_captions(file, found, id_, said, place)
        return
    names, values = list(record), list(record.values())
    columns = find_columns(names, file.options)
    if not columns.captions and isinstance(record.get("annotations"), list):  # as in YouCook2
        columns = replace(columns, captions=(names.index("annotations"),))
    if not columns.captions and not file.ids_only:
        raise file.error(place, f"for {quoted(id_)}, {missing_column('caption', names, file.options)}")
    file.used_options |= columns.options
    if len(found.columns) < 100:
        found.took(names, columns, ids=False)
    for index in columns.captions:
        add_captions(
            file, found, id_, values[index], place, spans_in(file, found, record, values[index], place)
        )
    if columns.split is not None:
        place_video(file, found, id_, values[columns.split], place)


def spans_in(
    file: JsonFile, found: Contents, record: dict[str, Any], captions: Any, place: Place
) -> Iterator[Span] | None:
    """The times that a record gives its captions, if it does and they are wanted."""
    columns = time_columns(names := tuple(record))
    found.has_times |= bool(columns)
    if not (columns and file.options.timed and captions):
        return None
    found.columns |= {names[index]: "times" for index in columns}
    try:
        count = len(captions) if isinstance(captions, list) else 1
        return iter(spans_of([record[names[index]] for index in columns], count))
    except ValueError as error:
        raise file.error(place, str(error)) from None


def place_video(file: JsonFile, found: Contents, id_: str, split: Any, place: Place) -> None:
    if split is not None and (cause := found.place(id_, str(split))):
        found.split_fault = file.error(place, cause)
