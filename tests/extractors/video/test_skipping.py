"""Skipping packets, and seeking to spans, must give the very bytes of a plain decode."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.numbered import read_index
from support.videos import collect, copy_packets, plain_frames, write_numbered
from vidcap.artifacts.errors import VideoError
from vidcap.artifacts.stages import Source
from vidcap.extractors.video import packets, skipping
from vidcap.extractors.video.settings import DecodeSettings

COUNT = 260  # enough for a late span to be reached by a seek


def x264(parameters):
    return {"options": {"preset": "veryfast", "x264-params": f"scenecut=0:{parameters}"}}


def x265(parameters):
    quiet = "log-level=none:pools=none:frame-threads=1"
    return {"codec": "libx265", "options": {"preset": "ultrafast", "x265-params": f"{quiet}:{parameters}"}}


SKIPPED = {
    "pyramid.mp4": x264("keyint=30:bframes=5:b-adapt=0:ref=4"),
    "open_gop.mp4": x264("keyint=22:bframes=3:b-adapt=0:open-gop=1"),
    "open_gop.mkv": x264("keyint=22:bframes=3:b-adapt=0:open-gop=1"),
    "fragments.mp4": x264("keyint=25") | {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "plain.flv": x264("keyint=25"),
    "hevc.mp4": x265("keyint=22:open-gop=1:bframes=3:b-adapt=0"),
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "30", "deadline": "realtime", "cpu-used": "8"}},
}
OTHERS = {
    "refresh.mp4": x264("keyint=20:intra-refresh=1:bframes=0"),
    "radl.mp4": x265("keyint=20:min-keyint=20:scenecut=0:open-gop=0:radl=2:bframes=3"),
    "b_frames.avi": x264("keyint=25:bframes=3:b-adapt=0"),
    "broadcast.ts": x264("keyint=25:bframes=3:b-adapt=0"),
    "mpeg4.mp4": {"codec": "mpeg4", "options": {"bf": "2"}},
    "raw.h264": x264("keyint=25:bframes=3:b-adapt=0"),
}


@pytest.fixture(scope="module", params=[*SKIPPED, *OTHERS])
def video(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("skipping") / request.param
    write_numbered(path, COUNT, size=(64, 64), **(SKIPPED | OTHERS)[request.param])
    frames = np.array([frame.to_ndarray(format="rgb24") for frame in plain_frames(path)])
    assert [read_index(frame) for frame in frames] == list(range(COUNT))
    if path.name in SKIPPED:
        assert packets.list_packets(Source(str(path)), DecodeSettings(), may_seek=True).skippable
    return path, frames


@settings(max_examples=12)
@given(wanted=st.sets(st.integers(0, COUNT - 1), min_size=1, max_size=30))
def test_any_choice_of_frames(video, wanted):
    path, frames = video
    stage = collect(path, choose=lambda timeline: wanted)
    np.testing.assert_array_equal(stage.kept, frames[sorted(wanted)])
    assert stage.decoded.damage is None
    assert stage.passes == 1 or path.name in OTHERS


@settings(max_examples=12)
@given(back=st.integers(1, COUNT), length=st.integers(1, 40), early=st.sampled_from([0, 0.5]))
def test_any_span(video, back, length, early):
    path, frames = video
    first = COUNT - back
    stage = collect(path, max(first - early, 0) / 25, (first + length - early) / 25)
    np.testing.assert_array_equal(stage.kept, frames[first : first + length])
    np.testing.assert_allclose(stage.timeline.times_seconds, np.arange(len(stage.kept)) / 25, atol=1e-6)
    assert stage.decoded.damage is None


def test_only_the_needed_packets_are_decoded():
    keys = np.arange(40) % 10 == 0
    times = np.arange(40.0)
    times[[30, 31]] = 31, 30  # an open GOP: packet 31 is shown before its key frame
    assert skipping.needed_runs(times, keys, np.array([3, 22])) == [range(4), range(20, 23)]
    assert skipping.needed_runs(times, keys, np.array([9, 10])) == [range(11)]
    assert skipping.needed_runs(times, keys, np.array([31])) == [range(20, 32)]


def test_a_late_span_lists_only_the_packets_near_it(tmp_path):
    path = write_numbered(tmp_path / "long.mp4", 1500, size=(16, 16), **x264("keyint=25"))
    listed = packets.list_packets(Source(str(path), 40, 41), DecodeSettings(), may_seek=True)
    assert listed.skippable and len(listed.times) < 200


def test_stamps_that_merely_count_packets_are_not_trusted(tmp_path):
    def count(number, packet):
        packet.pts = packet.dts = number * packet.duration
        return packet

    source = write_numbered(tmp_path / "source.mp4", 60, **x264("bframes=3:b-adapt=0"))
    path = copy_packets(source, tmp_path / "counted.mp4", count)
    assert collect(path, choose=lambda timeline: [1, 30, 58], keep=read_index).kept == [1, 30, 58]


def test_a_key_flag_that_lies_costs_only_a_second_pass(tmp_path):
    def flag(number, packet):
        packet.is_keyframe = number % 10 == 0
        return packet

    source = write_numbered(tmp_path / "source.webm", 60, codec="libvpx-vp9", options={"cpu-used": "8"})
    stage = collect(
        copy_packets(source, tmp_path / "lies.mp4", flag), choose=lambda _: [3, 45], keep=read_index
    )
    assert stage.kept == [3, 45] and stage.decoded.damage is None


def test_spans_at_the_edges(tmp_path):
    path = write_numbered(tmp_path / "two_seconds.mp4", 50)
    assert collect(path, 1.9, 99, keep=read_index).kept == [48, 49]
    assert collect(path, None, 0.1, keep=read_index).kept == [0, 1, 2]
    assert collect(path, 0.41, 0.42, keep=read_index).kept == [10]  # none begins here, so the one on show
    with pytest.raises(VideoError, match="starts at 2 s, but the video ends at 2 s"):
        collect(path, 2, 3)
