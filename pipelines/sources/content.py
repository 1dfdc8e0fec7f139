"""Telling what a video is: cheaply by a stamp of sizes and times, and surely by a hash of its bytes."""

import errno
import hashlib
import os
import stat
import threading
from pathlib import Path

from ...artifacts.archives import archive_of, open_file
from ...artifacts.errors import VideoError
from ...artifacts.files import digest
from ...artifacts.manifests import Video
from ...artifacts.stages import Source
from ...extractors.video.frame_names import frame_files
from ...extractors.video.headers import has_edits_or_tracks

_BLOCK_BYTES = 1 << 18
HASH_VERSION = 2  # 1 did not set apart the files that the decoder of its time could misread


def _file_stamp(status: os.stat_result) -> str:
    if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device might never end
        raise OSError(errno.EINVAL, "not a regular file")
    # The change time catches what `cp -p` and `rsync -t` hide.
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def stamp(path: str) -> str:
    status = os.stat(archive_of(path) or path)  # noqa: PTH116 (pathlib would take most of the time of a rerun)
    if stat.S_ISDIR(status.st_mode):
        return digest(
            ascii([(frame.name, _file_stamp(frame.stat())) for frame in frame_files(path)]).encode()
        )[:32]
    return _file_stamp(status)


def has_stamp(path: str, expected: str) -> bool:
    try:
        return stamp(path) == expected
    except OSError:
        return False


def _file_hash(path: Path, stop: threading.Event | None) -> str:
    sha256 = hashlib.sha256()
    with open_file(path) as file:
        while block := file.read(_BLOCK_BYTES):
            if stop and stop.is_set():
                raise InterruptedError
            sha256.update(block)
    return sha256.hexdigest()


def path_hash(path: str, stop: threading.Event | None = None) -> str:
    """`stop` lets another thread end it, so that Ctrl-C need not wait for a file of many gigabytes."""
    if Path(path).is_dir():
        return digest(
            " ".join(["frames", *(_file_hash(frame, stop) for frame in frame_files(path))]).encode()
        )
    sha256 = _file_hash(Path(path), stop)
    return digest(f"{sha256} {HASH_VERSION}".encode()) if has_edits_or_tracks(path) else sha256


def content_hash(source: Source, of_path: str) -> str:
    """The name of a video's artifacts. For most whole files, it is the start of what `sha256sum` prints."""
    if source.start_seconds is None and source.end_seconds is None:
        return of_path[:32]
    return digest(f"{of_path} {source.start_seconds} {source.end_seconds}".encode())[:32]


def unreadable(error: OSError) -> str:
    return f"cannot be read: {error.strerror or error}"


def is_unchanged(video: Video, stamp_now: str) -> bool:
    """The file is read only if its stamp differs."""
    return stamp_now == video.stamp or content_hash(video.source, path_hash(video.path)) == video.content


def require_unchanged(video: Video) -> None:
    """Before drawing on a video's frames what was computed from them. The error names no path."""
    try:
        if not is_unchanged(video, stamp(video.path)):
            raise VideoError("it has changed since it was extracted")
    except OSError as error:
        raise VideoError(f"it {unreadable(error)}") from error
