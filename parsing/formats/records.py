"""JSON records that each have an id and captions: VATEX, COCO results, JSON Lines and their like."""

from typing import Any

from .columns import CaptionOptions, choice_note, find_columns, missing_column, plain_name
from .contents import Contents
from .json_file import JsonFile, Place
from .json_values import add_captions, id_of, is_records, place_video, spans_in

_WRAPPERS = ("annotations", "sentences", "captions", "predictions", "results", "data", "videos", "images")


def read_records(file: JsonFile) -> Contents | None:
    """A list of records or of ids, alone or under a key; or one record."""
    found, value = Contents(file.path), file.value
    if isinstance(value, list):
        add_records(file, value, (), found)
    elif not isinstance(value, dict):
        return None
    elif wrapper := _wrapper(file):
        add_records(file, value[wrapper], (wrapper,), found)
    elif isinstance(_own_id(value, file.options), str | list):
        add_records(file, [value], None, found)
    else:
        return None
    return found


def _own_id(record: dict[str, Any], options: CaptionOptions) -> Any:
    columns = find_columns(list(record), options) if len(record) < 50 else None
    return (
        list(record.values())[columns.id] if columns and columns.id is not None and columns.captions else None
    )


def _wrapper(file: JsonFile) -> str | None:
    """The key of the one list whose records name videos, unless it is itself the video that they name."""
    keys = [key for key, value in file.value.items() if is_records(value)]
    known = [key for key in keys if plain_name(key) in _WRAPPERS]
    for key in known or (keys if len(keys) == 1 else []):
        if any(
            isinstance(each, dict) and _own_id(each, file.options) not in (None, key)
            for each in file.value[key]
        ):
            return key
    return known[0] if known and _own_id(file.value, file.options) is None else None


def add_records(
    file: JsonFile, records: list[Any], place: Place | None, found: Contents, split: str | None = None
) -> None:
    """`place` leads to the list, or is None for a file's only record."""

    def place_of(index: int) -> Place:
        return () if place is None else (*place, index)

    if all(isinstance(record, str) for record in records):
        found.is_list = True
        for index, record in enumerate(records):
            found.name(id_ := id_of(file, record, place_of(index)))
            place_video(file, found, id_, split, place_of(index))
        return
    keys = None
    for index, record in enumerate(records):
        here = place_of(index)
        if not isinstance(record, dict):
            raise file.error(here, 'expected a record such as {"id": …, "caption": …}.')
        # All the records together fix the keys. One that lacks "video_id" must not pass with its "id".
        id_key, caption_keys, split_key = keys = keys or _keys(file, records, here, found, split)
        found.name(id_ := id_of(file, _get(file, record, id_key, here), here))
        for key in caption_keys:
            if key in record or len(caption_keys) == 1:
                texts = _get(file, record, key, here)
                add_captions(file, found, id_, texts, here, spans_in(file, found, record, texts, here))
        if name := split or record.get(split_key):
            place_video(file, found, id_, name, here)


def _keys(
    file: JsonFile, records: list[Any], place: Place, found: Contents, split: str | None
) -> tuple[str, list[str], str]:
    names = list(record := records[0])
    spellings = {plain_name(name).removesuffix("s") for name in names}
    for name in dict.fromkeys(key for each in records if isinstance(each, dict) for key in each):
        if (plain := plain_name(name).removesuffix("s")) not in spellings:
            spellings.add(plain)
            names.append(name)
    columns = find_columns(names, file.options)
    if columns.id is None:
        raise file.error(place, missing_column("id", names, file.options))
    if not columns.captions and not (file.ids_only or columns.lists_splits(names) or split):
        raise file.error(place, missing_column("caption", names, file.options))
    file.used_options |= columns.options
    # Beside "video_id", a numeric "id" only counts the records.
    named = any(type(record.get(names[index])) is str for index in columns.other_ids)
    found.notes += choice_note(names, columns, file.options, ids=named)
    found.took(names, columns)
    split_key = "split" if columns.split is None else names[columns.split]
    return names[columns.id], [names[index] for index in columns.captions], split_key


def _get(file: JsonFile, record: dict[str, Any], key: str, place: Place) -> Any:
    if key in record:
        return record[key]
    plain = plain_name(key).removesuffix("s")
    for other, value in record.items():
        if plain_name(other).removesuffix("s") == plain:
            return value
    raise file.error(place, f'this record has no "{key}", as others have: {str(record)[:80]}')
