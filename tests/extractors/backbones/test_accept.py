"""The commands, on real clips."""

import json
import os
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from support.backbones import cosines, embed, error, load, published
from support.networks import save_seeded
from support.videos import plain_frames
from vidcap.artifacts import open_features
from vidcap.extractors.backbones.finding import find_weights

pytestmark = pytest.mark.accept

BASELINE = Path(__file__).parents[3] / "benchmarks" / "baselines" / "plain_features.py"


def run(command, *arguments, **environment):
    command = [Path(sys.executable).with_name(command), *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def square_clips(data):
    def is_square(path):
        with av.open(path) as container:
            return container.streams.video[0].sample_aspect_ratio in (None, 0, 1)

    return list(filter(is_square, sorted(data.glob("*/videos/*"))))


def test_features_match_the_plain_script_on_every_frame(data, tmp_path):
    """On every twelfth clip with square pixels; benchmarks/extraction.py takes a whole folder."""
    published("resnet50")
    clips = square_clips(data)[::12]
    run(Path(sys.executable).name, BASELINE, "resnet50.a1_in1k", tmp_path / "plain", *clips)
    expected = np.concatenate([np.load(tmp_path / "plain" / f"{clip.stem}.npy") for clip in clips])
    assert expected.shape == (25 * len(clips), 2048)
    for precision, least in (("fp32", 0.9999), ("auto", 0.995)):
        run("vidcap-extract", *clips, "--precision", precision, "--cache", tmp_path / precision)
        features = open_features(tmp_path / precision, "resnet50")
        assert cosines(np.concatenate([features[clip.stem] for clip in clips]), expected).min() >= least


# Python imports this in every worker, where it logs each decode.
COUNT_DECODES = """
import os
import vidcap.extractors.video.decode as module

def decode(source, stages, *more, real=module.decode):
    with open(os.environ["DECODES"], "a") as log:
        print(os.path.basename(source.path), len(stages), file=log)
    return real(source, stages, *more)

module.decode = decode
"""


def test_three_backbones_come_aligned_from_one_decode_and_train_tdconved(data, tmp_path):
    names, rows = ("vgg19", "resnet152", "c3d"), 4
    clips = [clip for clip in square_clips(data) if clip.suffix == ".mp4"][:4]
    files = {name: save_seeded(name, tmp_path) for name in names}
    (tmp_path / "sitecustomize.py").write_text(COUNT_DECODES)
    splits = zip(clips, ("train", "train", "val", "test"), strict=True)
    lines = [f"{clip.stem},something happens in a video,{split}\n" * 5 for clip, split in splits]
    (tmp_path / "captions.csv").write_text("video_id,caption,split\n" + "".join(lines))
    run(
        "vidcap-extract",
        *(*clips, "--cache", tmp_path / "cache", "--captions", tmp_path / "captions.csv", "--workers", 1),
        *("--frames", rows, "--precision", "fp32", "--features", *names),
        *("--weights", *(f"{name}={file}" for name, file in files.items())),
        PYTHONPATH=str(tmp_path),
        DECODES=str(tmp_path / "decodes"),
    )
    assert sorted((tmp_path / "decodes").read_text().splitlines()) == sorted(f"{c.name} 3" for c in clips)

    frames, video = [frame.to_ndarray(format="rgb24") for frame in plain_frames(clips[0])], clips[0].stem
    second = round((len(frames) - 1) / (rows - 1))
    features = {name: open_features(tmp_path / "cache", name) for name in names}
    for name, width in zip(names, (4096, 2048, 4096), strict=True):
        assert features[name][video].shape == (rows, width)
        assert np.array_equal(features[name].times(video), features["c3d"].times(video))
        window = frames[second - 8 : second + 8] if name == "c3d" else [frames[second]]
        expected = embed(load(name, find_weights(name, files[name])), window)
        assert error(features[name][video][1:2], expected) < 1e-4

    run(
        "vidcap-train",
        tmp_path / "cache",
        "--model",
        "tdconved",
        "--features",
        *names,
        "--epochs",
        2,
        "--out",
        tmp_path / "run",
    )
    assert json.loads((tmp_path / "run" / "run.json").read_text())["sizes"]["feature_width"] == 10240
    assert len(json.loads((tmp_path / "run" / "predictions-test.json").read_text())) == 1
