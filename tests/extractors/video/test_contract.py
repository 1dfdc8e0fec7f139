"""What every decoder must do: right frames, or a clear refusal."""

import json
import os
import shutil

import numpy as np
import pytest

from support.numbered import colour_error, draw_frame, read_index
from support.videos import ODD_VIDEOS, Collector, collect, plain_frames, set_display_matrix, write_numbered
from vidcap.artifacts.errors import InputError, VideoError
from vidcap.artifacts.stages import Source
from vidcap.extractors import read_frames
from vidcap.extractors.video import settings
from vidcap.extractors.video.decode import decode
from vidcap.extractors.video.settings import DecodeSettings, Sampling

MANIFEST = json.loads((ODD_VIDEOS / "manifest.json").read_text(encoding="utf-8"))
# Listed, so that refusing more than these fails too.
DECORD_REFUSES = {
    "animated.gif",
    "av1.mp4",
    "clock_restart.ts",
    "h264_late_start.ts",
    "size_change.ts",
    "vp9_no_duration.webm",
}
DECORD_REFUSAL = "decord cannot read it correctly: .*Use --decoder pyav"
CAUSES = {
    "audio_with_cover.mp4": "sound but no video",
    "audio_only.mp4": "sound but no video",
    "empty.mp4": "empty",
    "truncated_no_moov.mp4": "moov",
    "text.mp4": "web page",
    "._h264.mp4": "macOS",
}


def odd_videos(expect):
    chosen = [case for case in MANIFEST if case["expect"] == expect]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["file"])


def test_the_manifest_covers_every_file():
    assert len(MANIFEST) == len(list(ODD_VIDEOS.iterdir())) - 1 == 62


@odd_videos("decodes")
def test_every_frame_comes_once_upright_and_in_order(case, decoder):
    path = ODD_VIDEOS / case["file"]
    if decoder == "decord" and case["file"] in DECORD_REFUSES:
        with pytest.raises(VideoError, match=DECORD_REFUSAL):
            collect(path, decoder=decoder)
        return
    every, middle = Collector(keep=read_index), Collector(lambda timeline: [timeline.frame_count // 2])
    decoded = decode(Source(str(path)), [every, middle], DecodeSettings(decoder=decoder))
    assert every.kept == list(range(case["first_index"], case["first_index"] + case["frames"]))
    assert [decoded.timeline.width, decoded.timeline.height] == case["display_size"]
    assert colour_error(middle.kept[0], gray=case["gray"]) < 5
    times = decoded.timeline.times_seconds
    assert times[0] == 0 and (np.diff([*times, decoded.timeline.duration_seconds]) > 0).all()
    assert decoded.damage is None and decoded.decoder.startswith(decoder)
    assert every.passes == 1


@odd_videos("decodes")
def test_samples_are_evenly_spread(case):
    frames = read_frames(ODD_VIDEOS / case["file"], 7)
    assert frames.shape == (7, *case["display_size"][::-1], 3) and frames.dtype == np.uint8
    wanted = [case["first_index"] + round(row * (case["frames"] - 1) / 6) for row in range(7)]
    assert [read_index(frame) for frame in frames] == wanted


@odd_videos("partial")
def test_a_damaged_video_gives_what_is_left_and_says_so(case, decoder):
    path = ODD_VIDEOS / case["file"]
    if decoder == "decord":
        with pytest.raises(VideoError, match=DECORD_REFUSAL):
            collect(path, decoder=decoder)
        return
    stage = collect(path, keep=read_index)
    first = 25 if case["file"] == "starts_mid_gop.ts" else 0
    assert 45 <= len(stage.kept) < case["frames"]
    assert stage.kept == list(range(first, first + len(stage.kept)))
    assert ("key frames" if first else "cut short") in stage.decoded.damage
    sampled = [read_index(frame) for frame in read_frames(path, 25)]
    assert sampled == [stage.kept[index] for index in Sampling(25).indices(stage.timeline)]


@odd_videos("refused")
def test_a_file_with_no_video_is_refused_with_the_cause(case, decoder):
    with pytest.raises(VideoError, match=CAUSES[case["file"]]):
        collect(ODD_VIDEOS / case["file"], decoder=decoder)


@pytest.mark.parametrize("name", ["h264.mp4", "h264_open_gop.mp4", "h264_bframes.avi", "vp9.webm"])
def test_a_span_holds_the_frames_that_begin_in_it(name, decoder):
    times = collect(ODD_VIDEOS / name, choose=lambda timeline: []).timeline.times_seconds
    stage = collect(ODD_VIDEOS / name, times[40], times[60], keep=read_index, decoder=decoder)
    assert stage.kept == list(range(40, 60))


def test_pixel_aspect_can_be_ignored(decoder):
    path = ODD_VIDEOS / "non_square_pixels.mp4"
    stage = collect(path, choose=lambda timeline: [0], pixel_aspect=False, decoder=decoder)
    stored = next(plain_frames(path)).to_ndarray(format="rgb24")
    assert stage.kept[0].shape == stored.shape == (240, 320, 3)
    assert np.abs(stage.kept[0].astype(int) - stored).mean() < 1


TURNS = [(1, 0, 0, 1), (0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0)]
MIRRORS = [(-1, 0, 0, 1), (1, 0, 0, -1), (0, 1, 1, 0), (0, -1, -1, 0)]


@pytest.mark.parametrize("matrix", TURNS + MIRRORS, ids=str)
def test_each_pixel_goes_where_the_display_matrix_says(tmp_path, matrix, decoder):
    path = set_display_matrix(write_numbered(tmp_path / "turned.mp4", 2), *matrix)
    if decoder == "decord" and matrix in MIRRORS:
        with pytest.raises(VideoError, match=DECORD_REFUSAL):
            collect(path, decoder=decoder)
        return
    a, b, c, d = matrix
    y, x = np.mgrid[:48, :64]
    across, down = a * x + c * y, b * x + d * y
    shown = collect(path, decoder=decoder).kept[0]
    stored = next(plain_frames(path)).to_ndarray(format="rgb24")
    assert np.abs(shown[down - down.min(), across - across.min()].astype(int) - stored).mean() < 2
    assert np.abs(stored.astype(int) - draw_frame(0, (64, 48))).mean() < 10


def test_a_name_that_is_not_utf8(tmp_path, decoder):
    path = tmp_path / os.fsdecode(b"caf\xe9.mp4")
    try:
        shutil.copy(ODD_VIDEOS / "five_frames.mp4", path)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    if decoder == "decord":
        with pytest.raises(VideoError, match=DECORD_REFUSAL):
            collect(path, decoder=decoder)
    else:
        assert collect(path, keep=read_index).kept == [0, 1, 2, 3, 4]


def test_a_missing_decord_is_never_replaced_by_pyav(monkeypatch):
    monkeypatch.setattr(settings, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="decord is not installed"):
        collect(ODD_VIDEOS / "h264.mp4", decoder="decord")
