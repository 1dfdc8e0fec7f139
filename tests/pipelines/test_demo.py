from functools import partial

import numpy as np
import pytest

from support.jobs import call, snapshot
from support.pages import attended
from vidcap.extractors import read_frames
from vidcap.extractors.backbones.finding import find_weights
from vidcap.parsing.dependencies import ParseSettings
from vidcap.pipelines.commands.demo import main
from vidcap.pipelines.demo import scenes
from vidcap.pipelines.demo import steps as demo


def test_things_are_drawn_where_the_scene_says(tmp_path):
    moving, still = [("red", "ball"), ("blue", "star")], [("white", "cross")]
    scene = scenes.random_scene(np.random.default_rng(0), "grass", moving, still)
    scene.write(tmp_path / "scene.mp4")
    frames = read_frames(tmp_path / "scene.mp4", scenes.FRAMES).astype(float)
    for thing in scene.things:
        for index in (0, scenes.FRAMES - 1):
            near = np.abs(frames[index] - 0.92 * np.array(scenes.COLOURS[thing.colour])).max(2) < 60
            assert np.argwhere(near).mean(0)[::-1] == pytest.approx(thing.centres[index], abs=1)
    assert [np.ptp(thing.centres, axis=0).max() > 20 for thing in scene.things] == [True, True, False]


@pytest.mark.parametrize("name", ["captions.csv", demo.MARKER])
def test_a_folder_with_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    for out in (tmp_path, tmp_path / name):
        result = call(main, "--out", out)
        assert result.status == 2 and "--out" in result.err
    assert snapshot(tmp_path) == before


def test_without_its_downloads_a_part_runs_and_a_rerun_adds_the_rest_and_keeps_what_is_there(
    job, tiny_published, monkeypatch
):
    monkeypatch.setattr(demo, "SPLITS", {"train": 3, "val": 1, "test": 2})
    out = job.folder / "my demo"
    find_weights(demo.BACKBONE)  # before the network is cut
    with monkeypatch.context() as patch:
        patch.setattr(demo, "ParseSettings", partial(ParseSettings, "xx_absent_sm"))
        patch.setattr(demo, "PRETRAINED", "smolvlm2-2.2b")
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        half = call(main, "--out", out)
    assert half.status == 0, half.err
    assert "-m spacy download xx_absent_sm" in half.out and "pretrained model is left out" in half.out
    assert half.out.endswith((out / "pages/tdconved/test-00.html").as_uri() + "\n")

    (out / "tsa-ed.toml").write_text("[model]\nlstm_width = 16\n[train]\nepochs = 1\n")
    (out / "videos/mine.mp4").write_text("not a video")
    kept = {path: state for path, state in snapshot(out).items() if not {"pages", "cache"} & set(path.parts)}
    whole = call(main, "--out", out)
    assert whole.status == 0, whole.err
    assert kept.items() <= snapshot(out).items() and "Epoch 1/1:" in whole.err
    truth, *captions = (line.split(None, 1) for line in whole.out.split("test-00", 1)[1].split("\n")[:5])
    assert f"test-00,{truth[1]},test" in (out / "captions.csv").read_text()
    assert [model for model, _ in captions] == ["smolvlm2", "vlm", "tdconved", "tsa-ed"]
    page = out / "pages/tsa-ed/test-00.html"
    assert whole.out.endswith(page.as_uri() + "\n")
    assert len(attended(page)) == len(captions[3][1].removesuffix("(differs)").split())
