"""Finds the videos meant: files, folders, archives, folders of frames, lists and tables of spans."""

# Paths are plain strings here: pathlib would take most of the time of a rerun on 10,000 videos.
# ruff: noqa: PTH100, PTH112, PTH113, PTH118, PTH119, PTH120, PTH122

import os
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...artifacts.archives import ARCHIVE_SUFFIXES
from ...artifacts.errors import InputError
from ...artifacts.stages import Source
from ...extractors.video.frame_names import numbered_series, varying_numbers
from ...extractors.video.headers import animations
from ...parsing.formats.sidecars import archive_members, is_archive
from ...parsing.ids import VIDEO_SUFFIXES
from .listings import LISTING_SUFFIXES, is_url, read_listing

_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"})
_FRAMES_PER_NEIGHBOUR = 20  # with fewer pictures than this for each video among them, they are thumbnails
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class FoundVideo:
    source: Source  # with an absolute path
    names: tuple[str, ...]  # the ids that it could have, in order of preference


@dataclass(frozen=True)
class Found:
    videos: list[FoundVideo]
    notes: list[str]
    archives: list[Path]  # that were read, and may hold captions too


def find_videos(
    paths: Iterable[str | os.PathLike[str]], exclude: Path | None = None, encoding: str | None = None
) -> Found:
    """The videos under `paths`, each once, in an order that depends only on their names.

    exclude: a folder not to enter, such as the cache. encoding: of the lists that are not Unicode.
    Raises `InputError` if a path does not exist, or if paths are given and hold no video at all.
    """
    search = _Search(exclude)
    given = [os.fspath(path) for path in paths]
    for path in given:
        search.add_argument(path, encoding)
    notes = search.notes()
    if given and not search.videos:
        raise InputError(" ".join([f"no videos in {_readable(', '.join(given))}.", *notes]))
    return Found(list(search.videos.values()), notes, search.archives)


class _Search:
    def __init__(self, exclude: Path | None) -> None:
        self.videos: dict[object, FoundVideo] = {}
        self._entered = {os.path.realpath(exclude)} if exclude else set()
        self.archives: list[Path] = []
        self._spans: dict[str, Source] = {}
        self._passed: Counter[str] = Counter()
        self._remarks: dict[str, list[str]] = {}

    def notes(self) -> list[str]:
        notes = [
            f"{remark}: {paths[0]}" + (f" and {len(paths) - 1} more" if paths[1:] else "")
            for remark, paths in self._remarks.items()
        ]
        if self._passed:
            kinds = ", ".join(f"{count} {suffix}" for suffix, count in self._passed.most_common(6))
            notes.append(f"Passed over files that are not named like videos: {kinds}")
        return [_readable(note) for note in notes]

    def add_argument(self, path: str, encoding: str | None) -> None:
        if not os.path.lexists(path):
            hint = (
                "URLs are never opened; download the video first"
                if is_url(path)
                else "no such file or folder"
            )
            raise InputError(f"{_readable(path)}: {hint}")
        if os.path.splitext(path)[1].lower() in LISTING_SUFFIXES and os.path.isfile(path):
            for entry in read_listing(Path(path), encoding):
                if entry.video_id is None:
                    self._add_path(entry.source.path)
                else:
                    self._add_span(_readable(entry.video_id), entry.source, f"{path}, line {entry.line}")
        else:
            self._add_path(path)

    def _add_span(self, video_id: str, source: Source, where: str) -> None:
        source = Source(_absolute(source.path), source.start_seconds, source.end_seconds)
        if self._spans.setdefault(video_id, source) != source:
            raise InputError(f"{where}: the id {video_id!r} already names another span in an earlier table")
        self.videos[video_id] = FoundVideo(source, (video_id,))

    def _add_path(self, path: str) -> None:
        path = _absolute(path)
        if os.path.isdir(path):
            self._add_tree(path)
        elif is_archive(Path(path)):
            self._add_archive(path)
        else:
            folder, name = os.path.split(path)
            self._add(path, os.path.realpath(folder), _prefixes(folder), name, is_file=True)

    def _add_archive(self, archive: str) -> None:
        real, prefixes, files = os.path.realpath(archive), _prefixes(archive), archive_members(Path(archive))
        self.archives.append(Path(archive))
        for file in files:
            if file.suffix.lower() in VIDEO_SUFFIXES:
                name = str(file.relative_to(archive))
                self._add(str(file), os.path.dirname(f"{real}/{name}"), prefixes, name, is_file=True)
            elif file.suffix.lower() not in (".txt", ".json"):
                self._passed[_kind(file.name)] += 1

    def _add(self, path: str, real_folder: str, prefixes: list[str], relative: str, *, is_file: bool) -> None:
        relative = _readable(relative.replace(os.sep, "/"))
        forms = dict.fromkeys((os.path.splitext(relative)[0] if is_file else relative, relative))
        names = tuple(prefix + form for prefix in prefixes for form in forms)
        # Two links to one file are two videos, as in data sets made of links. Two routes to one name are not.
        self.videos.setdefault((real_folder, os.path.basename(path)), FoundVideo(Source(path), names))

    def _add_tree(self, root: str) -> None:
        files: list[tuple[str, str]] = []  # path, and its folder's real path
        pictures: dict[str, list[list[str]]] = {}
        folders, archives = deque([root]), []
        while folders:
            folder = folders.popleft()
            real = _real(folder)
            if real in self._entered:
                continue
            self._entered.add(real)
            others: list[str] = []
            for entry in self._entries(folder, is_root=folder == root):
                if _is_folder(entry):
                    # Linked folders wait, so that a folder's own name wins over a link to it.
                    if not entry.is_symlink():
                        folders.appendleft(entry.path)
                    elif not Path(real).is_relative_to(_real(entry.path)):
                        folders.append(entry.path)
                elif os.path.splitext(entry.name)[1].lower() in VIDEO_SUFFIXES:
                    files.append((entry.path, real))
                elif entry.name.lower().endswith(ARCHIVE_SUFFIXES):
                    archives.append(entry.path)
                else:
                    others.append(entry.name)
            animated = animations(folder, others)
            files += [(os.path.join(folder, name), real) for name in animated]
            others = [name for name in others if name not in animated]
            if series := numbered_series(others):
                pictures[folder] = series
            numbered = {name for names in series for name in names}
            self._passed.update(_kind(name) for name in others if name not in numbered)

        found = [(path, real, True) for path, real in files]
        for folder in self._frame_folders(pictures, [path for path, _ in files]):
            found.append((folder, _real(os.path.dirname(folder)), False))
        for archive in sorted(archives):
            if found:  # which may well have been unpacked from it
                self._remark("Passed over an archive beside other videos. To read it, name it", archive)
            else:
                self._add_archive(archive)
        prefixes, skip = _prefixes(root), len(os.path.join(root, ""))
        for path, real, is_file in sorted(found):
            if path == root:
                self._add(path, real, _prefixes(os.path.dirname(root)), os.path.basename(root), is_file=False)
            else:
                self._add(path, real, prefixes, path[skip:], is_file=is_file)

    def _entries(self, folder: str, *, is_root: bool) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                visible = [e for e in entries if not e.name.startswith(".") and e.name not in _SYSTEM_FOLDERS]
        except OSError as error:
            if is_root:
                raise InputError(f"{_readable(folder)}: {error.strerror}") from error
            self._remark(f"Could not look in a folder ({error.strerror})", folder)
            return []
        return sorted(visible, key=lambda entry: entry.name)

    def _frame_folders(self, pictures: dict[str, list[list[str]]], videos: list[str]) -> list[str]:
        """Those folders whose numbered pictures are frames, not thumbnails."""
        if not pictures:
            return []
        stems = {os.path.splitext(os.path.basename(path))[0] for path in videos}
        videos_under: Counter[str] = Counter()
        for folder, count in Counter(map(os.path.dirname, videos)).items():
            videos_under.update({str(above): count for above in (folder, *Path(folder).parents)})
        chosen: list[str] = []
        for folder, (frames, *rest) in sorted(pictures.items()):
            too_few = len(frames) < max(2, _FRAMES_PER_NEIGHBOUR * videos_under[folder])
            if too_few or all(os.path.splitext(name)[0] in stems for name in frames):
                self._remark("Took numbered pictures for thumbnails, not frames", folder)
                continue
            chosen.append(folder)
            if rest:
                self._remark("Read only the longest of several series of pictures", f"{folder}/{frames[0]}")
            if varying_numbers(frames) > 1:
                self._remark("Read pictures as one video, though several numbers in their names vary", folder)
        return chosen

    def _remark(self, remark: str, path: str) -> None:
        self._remarks.setdefault(remark, []).append(path)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself, or into a closed folder
        return False


def _real(folder: str) -> str:
    try:
        return os.path.realpath(folder)
    except OSError:  # a link has just been removed, and looking in the folder will say so
        return folder


def _kind(name: str) -> str:
    return os.path.splitext(name)[1].lower() or "without extension"


def _absolute(path: str) -> str:
    """Keeps the names of links, except where a `..` after one makes that wrong."""
    before, up, after = os.path.join(path, "").rpartition(os.pardir + os.sep)
    if up and before[-1:] in ("", os.sep):
        path = os.path.join(os.path.realpath(before + up), after)
    return os.path.abspath(path)


def _prefixes(folder: str) -> list[str]:
    """For /a/b: nothing, b/ and a/b/."""
    prefixes = [""]
    for part in reversed(Path(_readable(folder)).parts[1:]):
        prefixes.append(f"{part}/{prefixes[-1]}")
    return prefixes


def _readable(name: str) -> str:
    """In composed Unicode, as captions mostly are, and with %E9 for a byte that is not UTF-8."""
    if name.isascii():
        return name
    # Under an ASCII locale UTF-8 names arrive undecoded too, and an id must not depend on the locale.
    name = name.encode(errors="surrogateescape").decode(errors="surrogateescape")
    name = _UNDECODED_BYTE.sub(lambda byte: f"%{ord(byte[0]) - 0xDC00:02X}", name)
    return unicodedata.normalize("NFC", name)
