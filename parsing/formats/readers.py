"""The table of readers. Each returns None for a document that is not in its layout; the first wins."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..text import error_at
from .charades import read_charades
from .coco import read_coco
from .columns import CaptionOptions
from .contents import Contents
from .documents import open_documents
from .json_file import JsonFile
from .lines import Lines, read_id_list, read_lines
from .mapping import read_columns, read_mapping, read_mapping_lines, read_split_mapping
from .msrvtt import read_msrvtt
from .msvd import read_msvd_corpus, read_youtube_mapping
from .plain_table import read_table
from .records import read_records
from .subtitles import Subtitles, read_subtitles
from .table import Table

READERS: tuple[tuple[type, Callable[[Any], Contents | None], str], ...] = (
    (JsonFile, read_msrvtt, "MSR-VTT's layout"),
    (JsonFile, read_coco, "COCO's layout"),
    (JsonFile, read_split_mapping, "a mapping by split"),
    (JsonFile, read_columns, "a mapping of columns"),
    (JsonFile, read_mapping_lines, "mappings by id"),
    (JsonFile, read_records, "records"),
    (JsonFile, read_mapping, "a mapping by id"),
    (Table, read_msvd_corpus, "MSVD's corpus"),
    (Table, read_charades, "Charades' table"),
    (Table, read_youtube_mapping, "MSVD's two names of each clip"),
    (Table, read_table, "a table"),
    (Lines, read_youtube_mapping, "MSVD's two names of each clip"),
    (Lines, read_id_list, "a list of ids"),
    (Lines, read_lines, "lines of an id and a caption"),
    (Subtitles, read_subtitles, "subtitles of the video with its name"),
)


def read_file(
    path: Path, options: CaptionOptions, notes: list[str], used_options: set[str], *, ids_only: bool = False
) -> Iterator[Contents]:
    """What the file holds: once, or for each sheet. With `ids_only`, it need have no captions."""
    for document in open_documents(path, options, ids_only, notes):
        tries = ((reader(document), layout) for kind, reader, layout in READERS if isinstance(document, kind))
        found, layout = next((each for each in tries if each[0]), (None, ""))
        if found is None or not (found.captions or found.aliases):
            reasons = [reason for reason, lines in (found.skipped if found else {}).items() if lines]
            raise error_at(path, None, "names no video" + "".join(f", only rows {r}" for r in reasons) + ".")
        if isinstance(document, Table):
            found.skipped["taken for a title"] += document.titles
        found.layout = found.layout or layout
        found.is_beside_videos = path.stem == "metadata"  # as in a Hugging Face video folder
        used_options |= document.used_options
        yield found
