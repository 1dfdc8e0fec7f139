"""Tells whether a file is shorter than its own structure says.

Demuxers mostly take an early end for the real one, and frame counts in headers are too often wrong
to go by. Byte counts are exact.
"""

import os
import sys
from typing import IO

from ...artifacts.archives import open_file

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")


def is_cut_short(path: str, container: str) -> bool:
    """container: FFmpeg's first name for the format. False where the format cannot tell."""
    promised = {"mov": _mp4, "avi": _avi, "matroska": _matroska, "asf": _asf, "mpegts": _ts}.get(container)
    if promised is None:
        return False
    with open_file(path) as file:
        return promised(file) > _size(file)


def _size(file: IO[bytes]) -> int:
    here, size = file.tell(), file.seek(0, os.SEEK_END)
    file.seek(here)
    return size


def _mp4(file: IO[bytes]) -> int:
    """Where the last box of media or index ends. Phones append data of their own, which is not a box."""
    position = promised = 0
    while len(header := file.read(16)) == 16:
        size = int.from_bytes(header[:4])
        size = int.from_bytes(header[8:]) if size == 1 else size
        if not 8 <= size < 2**56:
            break
        position += size
        if header[4:8] in (b"mdat", b"moov", b"moof"):
            promised = position
        if position > _size(file):
            break
        file.seek(position)
    return promised


def _avi(file: IO[bytes]) -> int:
    """Where the last RIFF chunk ends: there is one for each gigabyte."""
    end = 0
    while (header := file.read(8))[:4] == b"RIFF":
        size = int.from_bytes(header[4:], "little")
        if size in (0, 0xFFFFFFFF):  # written to a pipe, so never filled in
            break
        end = file.tell() + size
        if _ends_in_zeros(file, end):
            return sys.maxsize
        file.seek(end + size % 2)
    return end


def _ends_in_zeros(file: IO[bytes], end: int) -> bool:
    """Whether an AVI's index is blank, as in a download that was given its full size in advance."""
    file.seek(4, os.SEEK_CUR)
    while file.tell() + 8 <= end and len(header := file.read(8)) == 8 and header[:4] != b"idx1":
        if not any(header):
            return True
        size = int.from_bytes(header[4:], "little")
        file.seek(size + size % 2, os.SEEK_CUR)
    return False


def _matroska(file: IO[bytes]) -> int:
    """Where the segment ends. Its size is an EBML number, whose leading zeros give its length."""
    head = file.read(256)
    at = head.find(_MATROSKA_SEGMENT) + 4
    if at < 4 or at + 8 > len(head) or not head[at]:
        return 0
    length = 9 - head[at].bit_length()
    unknown = (1 << 7 * length) - 1  # as in a live recording
    size = int.from_bytes(head[at : at + length]) & unknown
    return 0 if size == unknown else at + length + size


def _asf(file: IO[bytes]) -> int:
    head = file.read(65536)
    at = head.find(_ASF_FILE_PROPERTIES)
    if at < 0 or at + 92 > len(head) or head[at + 88] & 1:  # a broadcast has no size
        return 0
    return int.from_bytes(head[at + 40 : at + 48], "little")


def _ts(file: IO[bytes]) -> int:
    """Where the last packet ends. Camcorders put 4 bytes before each packet, and tuners 16 after it."""
    head, size = file.read(1024), _size(file)
    for length, sync in ((188, 0), (192, 4), (204, 0)):
        if set(head[sync::length]) == {0x47}:
            return size + -size % length
    return 0
