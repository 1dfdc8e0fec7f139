"""Which frames make each row, shown by a backbone whose features are the numbers of its frames."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidcap.artifacts.errors import VideoError
from vidcap.artifacts.stages import Timeline
from vidcap.extractors.backbones.spec import Window
from vidcap.extractors.features import FeatureStage
from vidcap.extractors.video.settings import Sampling


class Frame(int):
    alive = 0

    def __init__(self, number):
        Frame.alive += 1

    def __del__(self):
        Frame.alive -= 1


def numbering(window, batch_size=5):
    spec, batches = SimpleNamespace(window=window, dtype="float32"), []

    def embed(windows):
        batches.append(len(windows))
        return np.array(windows, np.float32)

    return SimpleNamespace(
        spec=spec, width=window.length, batch_size=batch_size, prepare=Frame, embed=embed, batches=batches
    )


def timeline(count):
    return Timeline(np.arange(count) / 10, count / 10, 4, 4)


samplings = st.builds(Sampling, frames=st.integers(1, 40) | st.just("all")) | st.builds(
    Sampling, fps=st.floats(0.1, 30)
)


@given(st.integers(1, 90), samplings, st.sampled_from([(1, 1), (16, 1), (8, 8), (32, 2)]), st.integers(1, 7))
def test_each_row_is_the_window_around_its_sample(count, sampling, window, batch_size):
    length, step = window
    backbone = numbering(Window(length, step), batch_size)
    stage = FeatureStage(backbone, sampling)
    stage.feed(stage.begin(timeline(200))[0], 999)  # a first pass whose timeline proved wrong
    backbone.batches.clear()
    wanted = stage.begin(timeline(count))
    for index in wanted:
        stage.feed(index, index)
    record, samples = stage.finish(), sampling.indices(timeline(count)).tolist()
    expected = [
        [min(max(sample + (position - length // 2) * step, 0), count - 1) for position in range(length)]
        for sample in samples
    ]
    assert record.features.tolist() == expected
    assert record.frame_indices.tolist() == samples
    assert record.times_seconds.tolist() == [sample / 10 for sample in samples]
    assert wanted == sorted({index for row in expected for index in row})
    assert sum(backbone.batches) == len(set(samples))


def test_frames_are_let_go_as_the_video_passes():
    stage = FeatureStage(numbering(Window(16)), Sampling(frames="all"))
    before, most = Frame.alive, 0
    for index in stage.begin(timeline(2000)):
        stage.feed(index, index)
        most = max(most, Frame.alive - before)
    assert 16 <= most <= 16 + 5


def test_a_decode_that_ends_early_gives_no_rows():
    stage = FeatureStage(numbering(Window()), Sampling(frames=3))
    stage.feed(stage.begin(timeline(9))[0], 0)
    with pytest.raises(VideoError, match="ended before frame 4"):
        stage.finish()
