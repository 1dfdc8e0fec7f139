"""Opens one local file with PyAV, and never anything that the file points to."""

import stat
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import av
from av.container import InputContainer
from av.error import FFmpegError
from av.stream import Discard, Disposition
from av.video.stream import VideoStream

from ...artifacts.archives import archive_of, open_file
from ...artifacts.errors import VideoError

Packet: TypeAlias = "av.Packet[Any]"

# Containers that hold their own pictures. FFmpeg goes by content, not by name, and its other readers
# (hls, dash, concat, sdp, imf, image2...) would follow a file's text to other files or to the network.
_CONTAINERS = (
    "mov,matroska,avi,flv,live_flv,asf,mpegts,mpeg,ogg,mxf,dv,rm,nut,wtv,nsv,swf,dhav,gif,apng,"
    "ivf,obu,av1,h263,h264,hevc,vvc,vc1,m4v,mpegvideo,mjpeg,yuv4mpegpipe"
)
# PyAV 18 stops at a tag that is not UTF-8 unless told otherwise; PyAV 19 has no such argument.
_TAG_OPTIONS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}

_LOOKALIKES = {
    (b"#extm3u", b"ffconcat", b"v=0", b"[playlist]", b"[internetshortcut]", b"[reference]", b"<asx"): (
        "a playlist or a link, and those are never followed"
    ),
    (b"http:", b"https:", b"rtsp:", b"rtmp:"): "a link, and those are never followed",
    (b"version https://git-lfs",): "a Git LFS pointer: fetch the video with `git lfs pull`",
    (b"<",): "a web page or an XML playlist",
    (b"\xff\xd8\xff", b"\x89png"): "a still picture",
    (b"\0\5\26\7",): "a macOS resource file",
}


@contextmanager
def open_video(path: str) -> Generator[tuple[InputContainer, VideoStream]]:
    """The container at an absolute path, and its default video stream, or its first that is not cover art."""
    head = first_bytes(path)
    with ExitStack() as stack:
        try:
            container = av.open(
                stack.enter_context(_in_archive(path)) if archive_of(path) else f"file:{path}",
                "r",
                container_options={"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"},
                **_TAG_OPTIONS,
            )
        except (FFmpegError, UnicodeError) as error:
            raise VideoError(_why_unreadable(head)) from error
        stack.enter_context(container)
        streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        streams.sort(key=lambda stream: not stream.disposition & Disposition.default)
        if not streams:
            raise VideoError(
                "it holds sound but no video" if container.streams.audio else "it holds no video"
            )
        if not streams[0].codec_context:
            raise VideoError("this build of PyAV has no decoder for its video codec")
        # Videos are decoded side by side, and one thread reports errors at the packet that caused them.
        streams[0].codec_context.thread_count = 1
        yield container, streams[0]


@contextmanager
def _in_archive(path: str) -> Generator[IO[bytes]]:
    try:
        with open_file(path) as file:
            yield file
    except OSError as error:
        raise VideoError(f"it cannot be read: {error.strerror}") from error


def ignore_other_streams(container: InputContainer, stream: VideoStream) -> None:
    """Sound often has more packets than the picture."""
    for other in container.streams:
        if other.index != stream.index:
            other.discard = Discard.all


def read_packets(container: InputContainer, errors: list[str]) -> Iterator[Packet]:
    """The packets of every stream, up to the end or to an error, which is added to `errors`."""
    try:
        for packet in container.demux():
            if packet.size:
                yield packet
    except FFmpegError as error:
        errors.append(str(error.strerror))
    except IndexError:
        # PyAV trips, as it finishes, over a stream that first appeared in the middle of the file.
        return


def first_bytes(path: str) -> bytes:
    try:
        # Opening a named pipe would wait for ever.
        if not stat.S_ISREG((archive_of(path) or Path(path)).stat().st_mode):
            raise VideoError("it is a pipe, socket or device, not a file")
        with open_file(path) as file:
            head = file.read(64)
    except FileNotFoundError as error:
        raise VideoError(
            "it is a broken link" if Path(path).is_symlink() else "the file does not exist"
        ) from error
    except OSError as error:
        raise VideoError(f"it cannot be read: {error.strerror}") from error
    if not head:
        raise VideoError("the file is empty")
    return head


def _why_unreadable(head: bytes) -> str:
    if head[4:8] == b"ftyp":
        return (
            "its MP4 index (the moov box) is missing or broken, as after an interrupted download or recording"
        )
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    for starts, kind in _LOOKALIKES.items():
        if text.startswith(starts):
            return f"it is not a video but {kind}"
    return "it is not a video in any known format, or its header is broken"
