from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.numbered import read_index
from support.videos import ODD_VIDEOS, collect, write_numbered
from vidcap.artifacts.errors import InputError
from vidcap.artifacts.stages import Timeline
from vidcap.extractors import read_frames
from vidcap.extractors.video.settings import DecodeSettings, Sampling
from vidcap.extractors.video.timing import one_clock

# Ten seconds: 4 at 50 frames a second, 4 at 1, then 2 at 25.
VARIABLE = [*(np.arange(200) / 50), 4, 5, 6, 7, *(8 + np.arange(50) / 25)]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("rate", [24, 60, Fraction(30000, 1001), None], ids=str)
def test_ten_seconds_give_20_rows_at_2_fps(tmp_path, rate, suffix):
    times = [float(index / rate) for index in range(round(10 * rate))] if rate else VARIABLE
    clock = {"fps": rate} if rate else {"times": times}
    path = write_numbered(tmp_path / f"ten.{suffix}", len(times), size=(32, 24), **clock)
    stage = collect(path, choose=Sampling(fps=2).indices, keep=read_index)
    rows = Sampling(fps=2).indices(stage.timeline)
    on_show = [max(i for i, time in enumerate(times) if time <= row / 2 + 1.001e-3) for row in range(20)]
    # A frame due within the last millisecond's rounding may be taken or not.
    exact = [max(i for i, time in enumerate(times) if time <= row / 2 + 1e-9) for row in range(20)]
    assert len(rows) == 20 and (exact <= rows).all() and (rows <= on_show).all()
    assert stage.kept == sorted(set(rows))
    np.testing.assert_allclose(stage.timeline.times_seconds, times, atol=1e-3)


def test_a_restarted_clock_runs_on():
    times = collect(ODD_VIDEOS / "clock_restart.ts", choose=lambda timeline: []).timeline.times_seconds
    np.testing.assert_allclose(np.diff(times), times[1], atol=1e-6)


def test_a_wrongly_guessed_stamp_does_not_shift_later_frames():
    stamps = np.array([0, 1, 2, 3, 2, 5, 6, 7]) / 25
    np.testing.assert_allclose(one_clock(stamps, stamps, 1 / 25, may_jump=True)[5:], stamps[5:])


@given(count=st.integers(1, 400), rows=st.integers(1, 60))
def test_a_count_gives_that_many_rows_from_first_to_last(count, rows):
    indices = Sampling(rows).indices(Timeline(np.arange(count) / 25, count / 25, 2, 2))
    ideal = [row * (count - 1) / max(rows - 1, 1) for row in range(rows)]
    assert len(indices) == rows and np.abs(indices - ideal).max() <= 0.5 + 1e-9


@given(gaps=st.lists(st.integers(1, 200), min_size=1, max_size=40), fps=st.sampled_from([0.01, 0.5, 2, 25]))
def test_a_rate_gives_the_frame_on_show_at_each_moment(gaps, fps):
    ends = np.cumsum(gaps) / 100
    times = np.concatenate([[0], ends[:-1]])
    indices = Sampling(fps=fps).indices(Timeline(times, ends[-1], 2, 2))
    assert len(indices) >= 1 and (len(indices) == 1 or abs(len(indices) - ends[-1] * fps) <= 0.5 + 1e-9)
    for row, index in enumerate(indices):
        assert times[index] - 1e-9 <= row / fps < ends[index]


def test_all_frames():
    stage = collect(ODD_VIDEOS / "five_frames.mp4", choose=Sampling("all").indices, keep=read_index)
    assert stage.kept == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: Sampling(0), "frames"),
        (lambda: Sampling(2.5), "frames"),
        (lambda: Sampling(fps=float("nan")), "fps"),
        (lambda: Sampling("all", fps=2), "cannot both"),
        (lambda: DecodeSettings(decoder="opencv"), "decoder"),
        (lambda: DecodeSettings(folder_fps=0), "folder_fps"),
        (lambda: DecodeSettings(max_seconds=-1), "max_seconds"),
        (lambda: read_frames(ODD_VIDEOS / "h264.mp4", 0), "frames"),
    ],
)
def test_unusable_settings_are_named(make, named):
    with pytest.raises(InputError, match=named):
        make()
