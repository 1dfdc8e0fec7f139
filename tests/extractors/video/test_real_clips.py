"""Sampled frames of real clips, against a plain decode from start to end."""

import cv2
import numpy as np
import pytest

from support.videos import collect, plain_frames
from vidcap.extractors import read_frames
from vidcap.extractors.video.settings import Sampling

pytestmark = pytest.mark.accept


def plain_samples(path):
    frames = list(plain_frames(path))
    chosen = np.linspace(0, len(frames) - 1, 25).round().astype(int)
    return [frames[index].to_ndarray(format="rgb24", threads=1) for index in chosen]


@pytest.mark.parametrize(("name", "count"), [("msvd", 98), ("msrvtt", 99)])
def test_every_clip_equals_a_plain_decode(data, name, count):
    paths = sorted((data / name / "videos").iterdir())
    assert len(paths) == count
    for path in paths:
        stage = collect(path, choose=Sampling(25).indices, pixel_aspect=False)
        kept = dict(zip(stage.indices, stage.kept, strict=True))
        rows = [kept[index] for index in Sampling(25).indices(stage.timeline)]
        assert all(map(np.array_equal, rows, plain_samples(path))), path.name
        assert stage.passes == 1 and stage.decoded.damage is None, path.name


def test_each_decoder_equals_opencv(data, decoder):
    for path in [*sorted(data.glob("msvd/videos/*"))[::16], *sorted(data.glob("msrvtt/videos/*"))[::33]]:
        stage = collect(path, choose=Sampling(25).indices, pixel_aspect=False, decoder=decoder)
        kept, capture, count = dict(zip(stage.indices, stage.kept, strict=True)), cv2.VideoCapture(path), 0
        while capture.grab():
            if count in kept:
                difference = cv2.absdiff(kept[count], cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB))
                assert difference.mean() < 1.5, (path.name, count)  # 0 on x86-64; others round otherwise
            count += 1
        assert count == stage.timeline.frame_count, path.name


def test_wide_pixels_are_stretched_as_ffmpeg_stretches_them(data):
    path = next(path for path in sorted(data.glob("msrvtt/videos/*")) if read_frames(path, 1).shape[2] == 427)
    stretched = next(plain_frames(path)).to_ndarray(width=427, format="rgb24", interpolation="BICUBIC")
    assert cv2.absdiff(read_frames(path, 1)[0], stretched).mean() < 2.5
