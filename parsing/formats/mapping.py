"""JSON objects whose keys are ids, splits, or the columns of a table."""

from typing import Any

from ..splits import split_named
from .columns import CONVERSATION_NAMES, choice_note, find_columns, is_column_name, plain_name
from .contents import Contents
from .json_file import JsonFile, Place
from .json_values import add_captions, id_of, is_records, place_video
from .records import add_records


def read_split_mapping(file: JsonFile) -> Contents | None:
    """`{"train": […], "test": […]}`, of ids, of records, or of mappings from id to captions."""
    if not isinstance(file.value, dict):
        return None
    parts = {key: value for key, value in file.value.items() if isinstance(value, list | dict)}
    if not parts or not all(map(split_named, parts)):
        return None
    found = Contents(file.path)
    for key, part in parts.items():
        if isinstance(part, list):
            add_records(file, part, (key,), found, split=key)
        else:
            _add_mapping(file, part, (key,), found, split=key)
    return found


def read_columns(file: JsonFile) -> Contents | None:
    """`{"video_id": […], "caption": […]}`, as pandas and Hugging Face's datasets write a table."""
    if not isinstance(file.value, dict) or len(file.value) > 50:
        return None
    names, values = list(file.value), list(file.value.values())
    columns = find_columns(names, file.options)
    if columns.id is None or not columns.captions:
        return None
    ids = values[columns.id]
    is_conversation = any(plain_name(names[index]) in CONVERSATION_NAMES for index in columns.captions)
    if not isinstance(ids, list | dict) or is_records(ids) or is_conversation:
        return None
    rows = list(ids) if isinstance(ids, dict) else range(len(ids))
    for index in (*columns.captions, *([] if columns.split is None else [columns.split])):
        column = values[index]
        if (
            type(column) is not type(ids)
            or len(column) != len(ids)
            or (type(ids) is dict and ids.keys() - column)
        ):
            raise file.error((names[index],), f'"{names[index]}" must have an item for each id.')
    file.used_options |= columns.options
    found = Contents(file.path)
    found.took(names, columns)
    found.notes += choice_note(names, columns, file.options, ids=False)
    for row in rows:
        id_ = id_of(file, values[columns.id][row], (names[columns.id], row))
        for index in columns.captions:
            add_captions(file, found, id_, values[index][row], (names[index], row))
        if columns.split is not None:
            place_video(file, found, id_, values[columns.split][row], (names[columns.split], row))
    return found


def read_mapping_lines(file: JsonFile) -> Contents | None:
    """JSON Lines, or a list, of `{"video1": captions}`."""
    if not is_records(file.value) or not all(
        isinstance(item, dict) and len(item) == 1 for item in file.value
    ):
        return None
    if len(keys := {key for item in file.value for key in item}) == 1 or any(map(is_column_name, keys)):
        return None
    found = Contents(file.path)
    for index, item in enumerate(file.value):
        _add_mapping(file, item, (index,), found)
    return found


def read_mapping(file: JsonFile) -> Contents | None:
    """`{id: captions}`, alone or under a key. ActivityNet Captions is one."""
    if not isinstance(file.value, dict):
        return None
    wrappers = ("predictions", "results", "captions", "annotations", "database", "data", "videos")
    wrapper = next(filter(None, (file.section(name, dict) for name in wrappers)), None)
    found = Contents(file.path)
    _add_mapping(file, file.value[wrapper] if wrapper else file.value, (wrapper,) if wrapper else (), found)
    return found


def _add_mapping(
    file: JsonFile, mapping: dict[str, Any], place: Place, found: Contents, split: str | None = None
) -> None:
    numbers_rows = all(key == str(row) for row, key in enumerate(mapping))
    for key, value in mapping.items():
        here, id_ = (*place, key), key
        if numbers_rows and isinstance(value, dict):  # pandas' `orient="index"`
            column = find_columns(list(value), file.options).id
            id_ = key if column is None else list(value.values())[column]
        add_captions(file, found, id_ := id_of(file, id_, here), value, here)
        place_video(file, found, id_, split, here)
