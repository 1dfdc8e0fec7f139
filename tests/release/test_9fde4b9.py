"""What commit 9fde4b9 made and offered. Never make its folder again: users have files like these."""

import json
import shutil
from pathlib import Path

import pytest

from support import surface
from support.jobs import call, snapshot
from vidcap.pipelines import caption, train
from vidcap.pipelines.commands import extract as extract_command
from vidcap.pipelines.commands import train as train_command
from vidcap.pipelines.experiments.plan import plan_rows
from vidcap.pipelines.experiments.recipe_file import read_recipe

STORED = Path(__file__).parent / "9fde4b9"


def stored(name):
    return json.loads((STORED / name).read_text())


@pytest.fixture
def copy(job, monkeypatch):
    shutil.copytree(STORED, job.folder, dirs_exist_ok=True)
    monkeypatch.chdir(job.folder)
    return job


def test_the_same_commands_compute_and_train_nothing(copy):
    before = snapshot("cache/artifacts") | snapshot("runs", "*.json") | snapshot("runs", "*.safetensors")
    recipe = "--recipe", "recipe.toml"
    extracted = call(
        extract_command.main, "videos", "--captions", "captions.csv", "--cache", "cache", *recipe
    )
    assert "7 videos: 0 computed, 6 already stored, 1 failed." in extracted.out
    assert "Starting" not in extracted.err and not copy.decodes  # not even for the video that was refused
    trained = call(train_command.main, "cache", *recipe, "--out", "runs", "--no-meteor")
    assert "6 runs: 6 finished, 0 to do" in trained.err
    assert trained.out == (STORED / "table.txt").read_text()
    assert before == snapshot("cache/artifacts") | snapshot("runs", "*.json") | snapshot(
        "runs", "*.safetensors"
    )


@pytest.mark.parametrize("name, captions", stored("results.json")["captions"].items())
def test_its_runs_give_the_same_captions(name, captions):
    assert caption(STORED / "runs" / name / "seed-0", cache=STORED / "cache").captions == captions


def test_its_tsa_ed_run_gives_the_same_captions_of_raw_videos():
    [(name, captions)] = [each for each in stored("results.json")["captions"].items() if "tsa" in each[0]]
    result = caption(STORED / "runs" / name / "seed-0", STORED / "videos", config={"job": {"workers": 1}})
    assert (result.captions, result.failures) == (captions, {"empty": "the file is empty"})


def test_its_unfinished_run_continues_as_it_would_have(copy):
    train("cache", out="unfinished", config="unfinished.toml", meteor=False)
    epochs = json.loads(Path("unfinished/metrics.json").read_text())["epochs"]
    expected = stored("results.json")["unfinished_losses"]
    assert [each["train_loss"] for each in epochs[:3]] == expected[:3]
    assert [each["train_loss"] for each in epochs] == pytest.approx(expected, rel=1e-3)


def run_names(recipe):
    planned = plan_rows(read_recipe(recipe), STORED / "cache", Path("runs"), "test", [0])
    return {label: row.runs[0].out.parent.name for label, row in planned.items()}


def test_runs_with_default_settings_keep_their_names():
    assert run_names(STORED / "defaults.toml") == stored("default-run-names.json")


def test_public_names_take_what_they_took():
    now = surface.public_names()
    for name, then in stored("public-names.json").items():
        assert set(then.get("members", ())) <= set(now[name].get("members", ())), name
        old, new = then.get("parameters", []), now[name].get("parameters", [])
        assert [each for each in new if each in old] == old, name
        by_place = [each for each in old if each[1] == "POSITIONAL_OR_KEYWORD"]
        assert new[: len(by_place)] == by_place, name
        assert all(each[2] != "required" for each in new if each not in old), name


def test_commands_take_what_they_took():
    now, then = surface.flags(), stored("flags.json")
    for name, flag in then.items():
        assert set(flag["choices"]) <= set(now[name]["choices"]), name
        assert now[name] | {"choices": flag["choices"]} == flag, name
    assert not any(flag["required"] for name, flag in now.items() if name not in then)
