"""From the real clips to each TSA-ED variant, by the commands. Run with -s to see the scores."""

import json
import os
import shutil
import subprocess

import pytest

from support.jobs import BIN
from support.pages import attended
from support.tsa_inputs import VARIANTS

pytestmark = pytest.mark.accept

CONSTANT_CIDER = 0.045  # on these 40 test clips, of the one sentence that does best on validation
EPOCHS = "3"  # of the default 30, for time's sake


def command(name, *arguments, **options):
    return subprocess.run([BIN / name, *arguments], check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def cache(data, accept_dir):
    cache = accept_dir / "real-clips-tsa"
    inputs = "msvd/videos", "msrvtt/videos", "--captions", "clips.csv"
    stages = "--features", "resnet18", "--trajectories", "--transitions"
    command("vidcap-extract", *inputs, *stages, "--cache", cache, cwd=data)
    return cache


@pytest.mark.parametrize("model", VARIANTS)
def test_it_beats_a_constant_sentence_and_captions_a_raw_clip_without_spacy(data, cache, tmp_path, model):
    run = tmp_path / "run"
    print(command("vidcap-train", cache, "--model", model, "--epochs", EPOCHS, "--out", run).decode())
    assert json.loads((run / "metrics.json").read_text())["test"]["CIDEr"] > 2 * CONSTANT_CIDER
    predictions = json.loads((run / "predictions-test.json").read_text())
    captions = {each["image_id"]: each["caption"] for each in predictions}
    assert len(set(captions.values())) > 5

    for package in ("spacy", "en_core_web_sm"):
        (tmp_path / f"{package}.py").write_text("raise ImportError('hidden by the test')")
    clip = min(each for each in (data / "msrvtt/videos").iterdir() if each.stem in captions)
    arguments = shutil.move(run, tmp_path / "copy"), shutil.copy(clip, tmp_path / "new.mp4")
    hidden = os.environ | {"PYTHONPATH": str(tmp_path)}
    said = command("vidcap-caption", *arguments, "--explain", tmp_path, env=hidden).decode()
    assert said == f"new\t{captions[clip.stem]}\n"
    words = 0 if model == "tsa-ed-global" else len(captions[clip.stem].split())
    assert len(attended(tmp_path / "new.html")) == words
