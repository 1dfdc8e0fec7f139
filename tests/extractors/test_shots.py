"""Shots, against videos whose cuts are known, and spans against the same spans opened alone."""

from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.films import blank, film, shot
from support.videos import ODD_VIDEOS, Collector, collect, copy_packets, write_numbered, write_video
from vidcap.artifacts import InputError
from vidcap.artifacts.stages import Source
from vidcap.extractors.shots import find_shots
from vidcap.extractors.video.decode import decode, open_reader
from vidcap.extractors.video.settings import DecodeSettings, ShotSettings
from vidcap.extractors.video.spans import Spans

DECODING = DecodeSettings()


def shots(video, **options):
    reader = open_reader(video if isinstance(video, list) else Source(str(video)), DECODING)
    found = find_shots(reader, DECODING, ShotSettings(**options))
    assert found[0].start_seconds == 0 and found[-1].end_seconds == reader.timeline.duration_seconds
    assert all(one.end_seconds == other.start_seconds for one, other in pairwise(found))
    return [(round(start, 2), round(end, 2), condition) for start, end, condition in found]


@pytest.mark.parametrize("detector", ["adaptive", "content"])
@pytest.mark.parametrize("suffix", ["mp4", "avi", "ts", "mkv"])
def test_cuts_are_found_to_the_frame(tmp_path, suffix, detector):
    path = write_video(tmp_path / f"film.{suffix}", film(30, 55, 40))
    assert shots(path, detector=detector) == [(0, 1.2, "ok"), (1.2, 3.4, "ok"), (3.4, 5, "ok")]


def test_a_higher_threshold_finds_fewer():
    assert len(shots(film(30, 30), detector="content", threshold=250.0)) == 1


def test_of_two_close_cuts_the_clearer_stays():
    first, other = shot(1, 0) * 40, shot(1, 1) * 50
    halfway = [one // 2 + two // 2 for one, two in zip(first, other, strict=False)]
    frames = [*halfway, *first[:10], *other]
    assert [end for _, end, _ in shots(frames, min_seconds=0.0)] == [1.6, 2, 4]
    assert [end for _, end, _ in shots(frames)] == [2, 4]


@settings(max_examples=25)
@given(st.lists(st.integers(1, 90), min_size=1, max_size=5), st.floats(0, 1), st.floats(0.1, 2))
def test_every_shot_is_within_the_limits(counts, least, more):
    found = shots(film(*counts), min_seconds=least, max_seconds=2 * least + more)
    lengths = [end - start for start, end, _ in found]
    assert min(least, sum(counts) / 25) - 0.011 <= min(lengths) and max(lengths) <= 2 * least + more + 0.011


def test_limits_that_cannot_both_hold_are_refused():
    with pytest.raises(InputError, match="twice"):
        ShotSettings(min_seconds=3.0, max_seconds=5.0)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_stretch_is_a_shot_of_its_own(level):
    frames = [*shot(30, 0), *blank(35, level), *shot(35, 1)]
    assert shots(frames) == [(0, 1.2, "ok"), (1.2, 2.6, "blank"), (2.6, 4, "ok")]


def test_a_fade_through_black_is_a_cut():
    shares = np.abs(np.linspace(-1, 1, 100))
    frames = [(frame * share).astype(np.uint8) for frame, share in zip(film(50, 50), shares, strict=True)]
    (_, cut, _), _ = shots(frames)
    assert abs(cut - 2) < 0.3


def test_lost_frames_are_a_shot_without_a_picture_and_spoil_no_other(tmp_path):
    options = {"g": "25", "bf": "0", "sc_threshold": "0"}
    whole = write_video(tmp_path / "whole.mkv", film(50, 50, 50), options=options)

    def spoil(number, packet):
        if 50 <= number < 100:
            packet.update(b"\xff" * packet.size)
        return packet

    copy_packets(whole, tmp_path / "spoilt.mkv", spoil)
    assert shots(tmp_path / "spoilt.mkv") == [(0, 2, "ok"), (2, 4, "undecodable"), (4, 6, "ok")]


def test_a_file_that_is_cut_short_is_damaged_and_a_pause_is_not(tmp_path):
    assert {condition for _, _, condition in shots(ODD_VIDEOS / "truncated.avi")} == {"damaged"}
    paused = write_video(tmp_path / "slides.mkv", shot(4, 0), times=[0, 0.04, 50, 50.04])
    assert [condition for _, _, condition in shots(paused)] == ["ok"] * 3


@pytest.mark.parametrize("suffix", ["mp4", "avi", "ts"])
def test_spans_are_as_if_opened_alone_and_the_file_is_read_once_for_each_pass(tmp_path, monkeypatch, suffix):
    path = write_numbered(tmp_path / f"a.{suffix}", 200, options={"g": "300"})
    spans, opened, real = list(pairwise(np.linspace(0, 8, 12))), [], av.open
    alone = [collect(path, *span).kept for span in spans]
    video = Spans(open_reader(Source(str(path)), DECODING))
    monkeypatch.setattr(av, "open", lambda *given, **named: opened.append(1) or real(*given, **named))
    for span, expected in zip(spans, alone, strict=True):
        for _ in range(2):
            decode(lambda _, span=span: video.span(*span), [stage := Collector()], DECODING)
            np.testing.assert_array_equal(stage.kept, expected)
    assert len(opened) == 2
