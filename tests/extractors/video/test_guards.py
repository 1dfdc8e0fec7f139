"""Limits, and files that only pretend to be videos."""

import os
import select
import shutil
import socket
import struct

import pytest

from support.videos import ODD_VIDEOS, Collector, collect, write_numbered
from vidcap.artifacts.errors import VideoError
from vidcap.artifacts.stages import Source
from vidcap.extractors.video import packets
from vidcap.extractors.video.decode import decode
from vidcap.extractors.video.settings import DecodeSettings

HLS = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n"
POINTERS = {
    "hls": HLS,
    "concat": "ffconcat version 1.0\nfile '{}'\n",
    "dash": '<?xml version="1.0"?><MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><Period>'
    '<AdaptationSet mimeType="video/mp4"><Representation><BaseURL>{}</BaseURL></Representation>'
    "</AdaptationSet></Period></MPD>",
    "shortcut": "[InternetShortcut]\nURL={}\n",
    "bare": "{}\n",
}


@pytest.fixture
def url():
    """The address of a listener of our own, which fails the test if anything connects."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        assert not select.select([server], [], [], 0)[0], "the decoder opened the URL"
        with socket.create_connection(server.getsockname()):
            assert select.select([server], [], [], 5)[0], "the listener would not have noticed"


@pytest.mark.parametrize("suffix", ["mp4", "m3u8"])
@pytest.mark.parametrize("kind", POINTERS)
def test_a_playlist_opens_neither_a_url_nor_a_file(tmp_path, url, kind, suffix, decoder):
    shutil.copy(ODD_VIDEOS / "h264_late_start.ts", tmp_path / "other.ts")
    for target in (url, "other.ts"):
        path = tmp_path / f"video.{suffix}"
        path.write_text(POINTERS[kind].format(target))
        with pytest.raises(VideoError, match="not a video"):
            collect(path, decoder=decoder)


def test_a_playlist_in_front_of_a_real_video_is_not_followed(tmp_path, url, decoder):
    path = tmp_path / "video.mpg"
    path.write_bytes(HLS.format(url).encode() + (ODD_VIDEOS / "mpeg2.mpg").read_bytes())
    if decoder == "decord":
        with pytest.raises(VideoError):
            collect(path, decoder=decoder)
    else:
        assert len(collect(path).kept) == 100


def test_a_url_is_not_opened_as_a_path_or_through_a_link(tmp_path, url, decoder):
    (tmp_path / "link.mp4").symlink_to(url)
    with pytest.raises(VideoError, match="broken link"):
        collect(tmp_path / "link.mp4", decoder=decoder)
    with pytest.raises(VideoError, match="does not exist"):
        collect(url, decoder=decoder)


@pytest.mark.parametrize("name", ["concat:a.mp4|b.mp4", "pipe:0", "frame%03d.mp4"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ODD_VIDEOS / "five_frames.mp4", name)
    assert len(collect(name).kept) == 5


def test_a_named_pipe_is_not_waited_for(tmp_path, decoder):
    os.mkfifo(tmp_path / "pipe.mp4")
    with pytest.raises(VideoError, match="pipe"):
        collect(tmp_path / "pipe.mp4", decoder=decoder)


@pytest.mark.parametrize("name", ["h264.mp4", "h264_late_start.ts", "vp9_no_duration.webm"])
@pytest.mark.parametrize("limit", [{"max_pixels": 320 * 240 - 1}, {"max_seconds": 3}], ids=str)
def test_a_limit_refuses_before_any_stage_begins(name, limit):
    stage = Collector()
    with pytest.raises(VideoError, match=rf"over the limit of .* Raise {next(iter(limit))} under \[decode\]"):
        decode(Source(str(ODD_VIDEOS / name)), [stage], DecodeSettings(**limit))
    assert stage.passes == 0


def test_the_limits_admit_a_video_of_just_their_size(tmp_path, decoder):
    path = write_numbered(tmp_path / "video.mkv", 50)
    assert len(collect(path, max_pixels=64 * 48, max_seconds=2, decoder=decoder).kept) == 50


def test_stretched_pixels_count():
    with pytest.raises(VideoError, match="480x240"):
        collect(ODD_VIDEOS / "non_square_pixels.mp4", max_pixels=320 * 240)


def test_the_limit_is_on_a_span_not_on_its_video(tmp_path, decoder):
    path = write_numbered(tmp_path / "long.mp4", 400, size=(16, 16))
    assert len(collect(path, 12, 13, max_seconds=1, decoder=decoder).kept) == 25
    with pytest.raises(VideoError, match="max_seconds"):
        collect(path, 12, 14, max_seconds=1, decoder=decoder)


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_a_long_video_is_refused_without_reading_it_all(tmp_path, monkeypatch, suffix):
    path = write_numbered(tmp_path / f"long.{suffix}", 1000, size=(16, 16))
    read, real = [], packets.read_packets
    monkeypatch.setattr(packets, "read_packets", lambda *given: (read.append(1) or p for p in real(*given)))
    with pytest.raises(VideoError, match="max_seconds"):
        collect(path, max_seconds=2)
    assert 0 < len(read) < 300


def test_a_short_video_whose_header_claims_days_is_read(tmp_path):
    path = write_numbered(tmp_path / "video.mkv", 50)
    raw = bytearray(path.read_bytes())
    struct.pack_into(">d", raw, raw.index(b"\x44\x89\x88") + 3, 1e9)
    path.write_bytes(raw)
    assert len(collect(path).kept) == 50
