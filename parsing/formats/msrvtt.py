"""MSR-VTT: `videos` gives the splits, and `sentences` the captions."""

from .columns import find_columns, missing_column
from .contents import Contents
from .json_file import JsonFile
from .json_values import id_of, is_records, place_video
from .records import add_records


def read_msrvtt(file: JsonFile) -> Contents | None:
    videos, sentences = file.section("videos"), file.section("sentences")
    if not videos or not sentences or not is_records(file.value[videos]):
        return None
    found = Contents(file.path)
    for index, video in enumerate(file.value[videos]):
        names, values = (list(video), list(video.values())) if isinstance(video, dict) else ([], [])
        columns = find_columns(names, file.options)
        if columns.id is None:
            raise file.error((videos, index), missing_column("id", names, file.options))
        file.used_options |= columns.options
        found.name(id_ := id_of(file, values[columns.id], (videos, index)))
        if columns.split is not None:
            place_video(file, found, id_, values[columns.split], (videos, index))
    if file.value[sentences]:  # the challenge's test file has none
        add_records(file, file.value[sentences], (sentences,), found)
    return found
