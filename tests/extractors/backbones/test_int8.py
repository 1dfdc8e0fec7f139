import functools
import os
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch

from support.backbones import cosines, embed, error, load, pictures, published, saved
from support.networks import reference
from support.videos import write_video
from vidcap.artifacts.errors import InputError
from vidcap.artifacts.files import digest
from vidcap.artifacts.stages import Source
from vidcap.extractors.backbones import calibration
from vidcap.extractors.backbones.int8 import quantising
from vidcap.extractors.backbones.int8.openvino_runtime import Int8Runner
from vidcap.extractors.backbones.pixels import normalise
from vidcap.extractors.backbones.runtime.graph import Conv, Dense, Graph, MaxPool
from vidcap.extractors.backbones.runtime.torch_runtime import GraphRunner
from vidcap.extractors.backbones.table import BACKBONES
from vidcap.extractors.video.settings import DecodeSettings

pytestmark = pytest.mark.usefixtures("int8")

calibrate = functools.partial(calibration.calibrate, decode=DecodeSettings(), threads=1)


def video(folder, name="clip", seed=0):
    return Source(str(write_video(folder / f"{name}.mp4", pictures(3, seed=seed))))


def test_resnet50_stays_close_on_frames_that_it_was_not_calibrated_on(tmp_path):
    weights, frames = published("resnet50"), pictures(4, seed=9)
    made = calibrate("resnet50", weights, [video(tmp_path)])
    rounded, exact = load("resnet50", weights, "int8", calibration=made), load("resnet50", weights)
    features = embed(rounded, frames)
    assert 0.98 < cosines(features, embed(exact, frames)).mean() < 0.99999
    assert cosines(*(each.maps(frames[:1]).reshape(1, -1) for each in (rounded, exact))) > 0.95
    assert np.array_equal(embed(rounded, frames[2:3]), features[2:3])
    assert rounded.provenance["calibration_sha256"] == digest(made)


def test_dark_and_bright_frames_stay_close_and_an_old_calibration_rounds_as_it_did(tmp_path):
    weights = published("resnet50")
    frames = [each // 12 + shift for each, shift in zip(pictures(4, seed=9), (0, 0, 10, 230), strict=True)]
    made = calibrate("resnet50", weights, [video(tmp_path)])
    old = safetensors.torch.save({k: v for k, v in safetensors.torch.load(made).items() if k != "careful"})
    exact = embed(load("resnet50", weights), frames)
    now, before = (load("resnet50", weights, "int8", calibration=each) for each in (made, old))
    assert cosines(embed(now, frames), exact).min() > 0.95 > cosines(embed(before, frames), exact).min()
    assert "f32" in now.runner.precisions() - before.runner.precisions()


def test_calibration_passes_over_broken_videos_and_ignores_their_order_and_folder(tmp_path):
    weights, broken = published("resnet18"), tmp_path / "broken.mp4"
    broken.write_text("no video")
    first, moved = (
        [video(tmp_path / folder, name, seed) for seed, name in enumerate("ab")] for folder in "xy"
    )
    made = calibrate("resnet18", weights, [*first, Source(str(broken))])
    assert calibrate("resnet18", weights, [Source(str(broken)), *moved[::-1]]) == made
    assert calibrate("resnet18", weights, first[:1]) != made
    with pytest.raises(InputError, match=r"none of them can be decoded.*broken\.mp4"):
        calibrate("resnet18", weights, [Source(str(broken))])
    other = saved("resnet18", reference("resnet18").state_dict(), tmp_path)
    for bad, message in ((made, "made for other weights"), (made[:-9], "damaged"), (None, "without a calib")):
        with pytest.raises(InputError, match=message):
            load("resnet18", other, "int8", calibration=bad)


def test_weights_that_int8_would_ruin_are_refused(tmp_path, monkeypatch):
    weights, sources = saved("resnet18", reference("resnet18").state_dict(), tmp_path), [video(tmp_path)]
    assert calibrate("resnet18", weights, sources)
    monkeypatch.setattr(quantising, "_HEADROOM", (1e4, 1e4))  # so that every activation rounds to zero
    with pytest.raises(InputError, match="int8 would change the features of resnet18 too much"):
        calibrate("resnet18", weights, sources)


@pytest.mark.parametrize("axes", [2, 3])
def test_a_small_vgg_or_c3d_with_uneven_channels_follows_float32(axes):
    torch.manual_seed(0)
    ones, loudness = [1] * axes, torch.logspace(0, 1.5, 16)
    pool = MaxPool((2,) * axes, (2,) * axes, (0,) * axes)
    first = Conv(torch.randn(16, 3, *[3] * axes) * loudness.view(-1, 1, *ones), torch.randn(16))
    second = Conv(torch.randn(8, 16, *[3] * axes) / loudness.view(-1, *ones), torch.randn(8))
    graph = Graph([first, pool, second], [pool, Dense(torch.randn(32, 8 * 2**axes), torch.randn(32))])
    preprocessing = BACKBONES["c3d"].preprocessing
    inputs = normalise(torch.randint(0, 256, (3, *[8] * axes, 3), dtype=torch.uint8), preprocessing)
    exact = GraphRunner(graph, "fp32", torch.device("cpu"), inputs.shape)
    rounded = Int8Runner(graph, calibration._measure(exact, [inputs]), preprocessing, inputs.shape, 1)
    assert 0 < error(rounded.features(inputs), exact.features(inputs)) < 0.05


def test_weights_fit_the_sums_of_a_processor_without_vnni():
    torch.manual_seed(0)
    conv = Conv(torch.randn(64, 3, 7, 7).sign() + torch.randn(64, 3, 7, 7) / 500, torch.zeros(64))
    (step,) = quantising.quantise([conv], [quantising.Activity(torch.ones(64), torch.ones(64))]).steps
    assert 2 * 255 * step.conv.weight.int().abs().max() < 2**15
    assert error(step.conv.weight * step.units.view(-1, 1, 1, 1), conv.weight) < 1 / 60


def test_openvino_is_imported_without_its_telemetry(tmp_path):
    """A stand-in for the telemetry package comes first on the path, so nothing is sent even if this fails."""
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('telemetry was imported')")
    code = "from vidcap.extractors.backbones.int8.openvino_runtime import import_openvino as i; i().Core()"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_signal_is_still_handled_after_runners_are_dropped_oldest_first():
    code = """
import signal, torch
from vidcap.extractors.backbones.int8.openvino_runtime import Int8Runner
from vidcap.extractors.backbones.int8.quantising import Activity
from vidcap.extractors.backbones.runtime.graph import Conv, Graph
from vidcap.extractors.backbones.spec import Preprocessing

graph = Graph([Conv(torch.ones(16, 3, 3, 3), torch.zeros(16))], [])
pixels = Preprocessing(16, (16, 16), "bilinear", (0, 0, 0), (1, 1, 1))
activities = [Activity(torch.ones(16), torch.ones(16))]
older, newer = (Int8Runner(graph, activities, pixels, (1, 3, 16, 16), 1) for _ in range(2))
del older, newer
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
signal.raise_signal(signal.SIGTERM)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "handled\n"), done.stderr
