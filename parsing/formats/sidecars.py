"""A `.txt` or `.json` beside each video, which holds its caption and no id: in folders, or in archives."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...artifacts.archives import ARCHIVE_SUFFIXES, members
from ...artifacts.errors import require
from ..ids import VIDEO_SUFFIXES
from ..text import decode, error_at, read_bytes
from .columns import CaptionOptions, find_columns
from .contents import Contents
from .json_file import JsonFile
from .json_values import add_captions, is_records

_SIDECARS, _SUBTITLES = (".txt", ".json"), (".srt", ".vtt")
_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in ARCHIVE_SUFFIXES and path.is_file()


def archive_members(archive: Path) -> list[Path]:
    try:
        return [archive / name for name in members(archive)]
    except OSError as error:
        raise error_at(archive, None, f"cannot be read: {error.strerror}") from error


def sort_out(paths: Sequence[Path]) -> tuple[list[Path], dict[Path, list[Path]]]:
    """The files that name their videos, and by video the sidecars. A folder or archive stands for its own."""
    videos: dict[Path, dict[str, Path]] = {}  # by folder, and then by name with and without the extension

    def know(files: Iterable[Path]) -> None:
        for file in files:
            beside = videos.setdefault(file.parent, {})
            if file.suffix.lower() in VIDEO_SUFFIXES:
                beside |= {file.stem: file, file.name: file}

    named, sidecars = [], defaultdict(list)
    for path in paths:
        if is_whole := path.is_dir() or is_archive(path):
            know(files := _visible_files(path) if path.is_dir() else archive_members(path))
        elif (files := [path]) and path.suffix.lower() in _SIDECARS and path.parent not in videos:
            know(path.parent.glob("*") if path.is_file() else ())
        count = len(named) + len(sidecars)
        for file in files:
            if file.suffix.lower() in _SIDECARS and (video := videos.get(file.parent, {}).get(file.stem)):
                sidecars[video].append(file)
            elif not is_whole or file.name in _METADATA or file.suffix.lower() in _SUBTITLES:
                named.append(file)
        require(
            not path.is_dir() or len(named) + len(sidecars) > count,
            f"{path} is a folder with no metadata.jsonl, subtitles, or .txt or .json beside a video of the "
            "same name. Name the caption files themselves.",
        )
    return named, sidecars


def _visible_files(folder: Path) -> list[Path]:
    files = []
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(root, name) for name in sorted(names) if not name.startswith(".")]
    return files


def read_sidecars(
    sidecars: dict[Path, list[Path]], options: CaptionOptions, used: set[str]
) -> list[Contents]:
    """One for each folder, whose ids are its videos' file names. A caption in both files counts once."""
    folders: dict[Path, Contents] = {}
    for video, files in sidecars.items():
        found = folders.setdefault(video.parent, Contents(video.parent / "*"))
        for file in files:
            text, note = decode(read_bytes(file), file, options.encoding)
            found.notes += [note] if note else []
            if file.suffix.lower() == ".txt":
                _add_text(found, video, text)
            elif text.strip():
                _add_json(found, video, document := JsonFile(text, file, options, False))
                used |= document.used_options
        found.captions[video.name] = list(dict.fromkeys(found.name(video.name)))
        found.layout, found.is_beside_videos = "a file beside each video", True
    return list(folders.values())


def _add_text(found: Contents, video: Path, text: str) -> None:
    lines = [line.split(None, 1) for line in text.split("\n") if line.strip()]
    if lines and all(len(line) == 2 and line[0] in (video.stem, video.name) for line in lines):
        for _, caption in lines:
            found.add(video.name, caption)
        return
    if len(lines) > 1:
        found.notes.append("a .txt of several lines is one caption. For several, save a list as .json.")
    found.add(video.name, text)


def _add_json(found: Contents, video: Path, file: JsonFile) -> None:
    record = file.value[0] if is_records(file.value) else file.value
    if isinstance(record, dict) and not find_columns(list(record), file.options).captions:
        found.columns = dict.fromkeys(record, "") | found.columns
        found.notes.append(
            f"passed over .json files with no caption. Name its key with {file.options.caption_flag}."
        )
    else:
        add_captions(file, found, video.name, file.value, ())
