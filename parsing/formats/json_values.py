"""Ids, captions and splits, out of the JSON values that hold them."""

from typing import Any

from ..wording import quoted
from .columns import find_columns, missing_column
from .contents import Contents
from .json_file import JsonFile, Number, Place


def is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def id_of(file: JsonFile, value: Any, place: Place) -> str:
    if type(value) is Number:  # pandas turns whole numbers into 7.0 where a column has a gap
        return str(value).removesuffix(".0")
    if not isinstance(value, str) or not (id_ := value.strip()):
        raise file.error(place, f"an id must be text or a number, not {str(value)[:40] or 'empty'}.")
    return id_


def add_captions(file: JsonFile, found: Contents, id_: str, value: Any, place: Place) -> None:
    """`value` is a caption, a record that has some, or a list of these or of lists of words."""
    if type(value) is str:
        found.add(id_, value)
    elif value is None or value == []:
        found.add(id_, "")
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, list) and all(type(word) is str for word in item):
                item = " ".join(item)
            add_captions(file, found, id_, item, place)
    elif isinstance(value, dict):
        names, values = list(value), list(value.values())
        columns = find_columns(names, file.options)
        if not columns.captions and not file.ids_only:
            raise file.error(place, f"for {quoted(id_)}, {missing_column('caption', names, file.options)}")
        file.used_options |= columns.options
        found.name(id_)
        for index in columns.captions:
            add_captions(file, found, id_, values[index], place)
        if columns.split is not None:
            place_video(file, found, id_, values[columns.split], place)
    elif file.ids_only:
        found.name(id_)
    else:
        raise file.error(place, f"a caption of {quoted(id_)} must be text, not {value}.")


def place_video(file: JsonFile, found: Contents, id_: str, split: Any, place: Place) -> None:
    if split is not None and (cause := found.place(id_, str(split))):
        found.split_fault = file.error(place, cause)
