"""What a file's first bytes tell, with no codec library, so that the client can ask it of any file."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from ...artifacts.archives import open_file
from .frame_names import numbered_series

_MOST_BOXES = 10_000
_MP4_STARTS = (b"ftyp", b"moov", b"mdat", b"free", b"wide", b"skip")
_MATROSKA, _MATROSKA_VIDEO_TRACK = b"\x1a\x45\xdf\xa3", b"\x83\x81\x01"
_MATROSKA_CLUSTER = b"\x1f\x43\xb6\x75"  # where the pictures begin, whose bytes may be any


def has_edits_or_tracks(path: str) -> bool:
    """Whether it may have an edit list of several parts, or several video tracks."""
    try:
        with open_file(path) as file:
            head = file.read(16384)
            if head.startswith(_MATROSKA):
                return head.partition(_MATROSKA_CLUSTER)[0].count(_MATROSKA_VIDEO_TRACK) > 1
            if head[4:8] not in _MP4_STARTS:
                return False
            boxes = list(_boxes(file, 0, file.seek(0, os.SEEK_END), (b"moov", b"trak", (b"mdia", b"edts"))))
    except OSError:
        return False
    tracks = sum(kind == b"hdlr" and body[8:12] == b"vide" for kind, body in boxes)
    return tracks > 1 or any(kind == b"elst" and _parts(body) > 1 for kind, body in boxes)


def _parts(edit_list: bytes) -> int:
    """An empty edit, whose time is -1, only delays the start."""
    width, count = 8 if edit_list[:1] == b"\1" else 4, int.from_bytes(edit_list[4:8])
    return count - (edit_list[8 + width : 8 + 2 * width] == b"\xff" * width)


def _boxes(
    file: IO[bytes], start: int, end: int, within: Sequence[bytes | tuple[bytes, ...]]
) -> Iterator[tuple[bytes, bytes]]:
    """The kind and first bytes of each box that lies `within` these, from the outermost in."""
    for _ in range(_MOST_BOXES):
        file.seek(start)
        header = file.read(40)
        size, skip = (
            (int.from_bytes(header[8:16]), 16)
            if header[:4] == b"\0\0\0\1"
            else (int.from_bytes(header[:4]), 8)
        )
        if not skip <= size <= end - start:
            return
        if not within:
            yield header[4:8], header[skip:]
        elif header[4:8].startswith(within[0]):
            yield from _boxes(file, start + skip, start + size, within[1:])
            if within[0] == b"moov":
                return
        start += size


def is_animated_webp(head: bytes) -> bool:
    return head[8:16] == b"WEBPVP8X" and len(head) > 20 and bool(head[20] & 2)


def animations(folder: str, names: Sequence[str]) -> set[str]:
    """The WebP and PNG files that are videos. Of a numbered series, all are opened only if an end is one."""
    pictures = [name for name in names if name.lower().endswith((".webp", ".png", ".apng"))]

    def is_animated(name: str) -> bool:
        try:
            if not (path := Path(folder, name)).is_file():
                return False
            with path.open("rb") as file:
                head = file.read(128)
        except OSError:
            return False
        return is_animated_webp(head) or (head.startswith(b"\x89PNG") and b"acTL" in head)

    long = (series for series in numbered_series(pictures) if len(series) > 16)
    frames = {name for each in long if not (is_animated(each[0]) or is_animated(each[-1])) for name in each}
    return {name for name in pictures if name not in frames and is_animated(name)}
