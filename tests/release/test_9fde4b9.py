"""What commit 9fde4b9 made and offered. Never make its folder again: users have files like these."""

import json
import re
import shutil
from dataclasses import make_dataclass, replace
from pathlib import Path

import pytest

from support import surface
from support.jobs import call, snapshot
from vidcap.captioners.models.table import MODELS
from vidcap.captioners.settings import SearchSettings, TrainSettings
from vidcap.extractors.weights.files import Weights
from vidcap.pipelines import caption, train
from vidcap.pipelines.commands import extract as extract_command
from vidcap.pipelines.commands import train as train_command
from vidcap.pipelines.config import Config
from vidcap.pipelines.experiments.plan import plan_rows
from vidcap.pipelines.experiments.recipe_file import read_recipe
from vidcap.pipelines.extraction.request import read_sections
from vidcap.pipelines.identity import identity
from vidcap.pipelines.stages import table
from vidcap.pipelines.stages.keys import network_key, stage_variant
from vidcap.pipelines.stages.table import STAGES
from vidcap.pipelines.training import settings as training_settings
from vidcap.trajectories import TrackSettings

STORED = Path(__file__).parent / "9fde4b9"


def stored(name):
    return json.loads((STORED / name).read_text())


@pytest.fixture
def old_tracker(monkeypatch):
    """Version 2 corrects the camera's removal, and so rightly has other keys. Nothing else may."""
    monkeypatch.setattr(TrackSettings, "VERSION", 1)


@pytest.fixture
def copy(job, monkeypatch):
    shutil.copytree(STORED, job.folder, dirs_exist_ok=True)
    monkeypatch.chdir(job.folder)
    return job


def test_the_same_commands_compute_and_train_nothing(copy, old_tracker):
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
    settings = json.loads(Path("unfinished/run.json").read_text())["settings"]
    assert (settings["train"]["cider_noise"], settings["search"]) == (0, vars(SearchSettings()))


@pytest.fixture
def begun(tmp_path):
    """An --out in which that release has begun a run of every model, with its defaults."""
    for name in stored("default-run-names.json").values():
        (tmp_path / "runs" / name).mkdir(parents=True)
    return tmp_path / "runs"


def first_runs(recipe, out):
    planned = plan_rows(read_recipe(recipe), STORED / "cache", out, "test", [0])
    return {label: row.runs[0] for label, row in planned.items()}


def run_names(recipe, out):
    return {label: run.out.parent.name for label, run in first_runs(recipe, out).items()}


def test_runs_with_default_settings_keep_their_names(begun):
    assert run_names(STORED / "defaults.toml", begun) == stored("default-run-names.json")


def test_further_seeds_of_its_rows_get_its_defaults_and_another_out_gets_the_new(begun, tmp_path):
    recorded = []
    for out in (begun, tmp_path / "new"):
        run = first_runs(STORED / "defaults.toml", out)["mp-lstm"]
        train(**run.arguments, out=run.out, epochs=1, meteor=False)
        settings = json.loads((run.out / "run.json").read_text())["settings"]
        recorded.append((settings["train"]["patience"], settings["search"]["length_penalty"]))
    assert recorded == [(5, 0.5), (3, 0.7)]
    assert run.out.parent.name != stored("default-run-names.json")["mp-lstm"]


def test_public_names_take_what_they_took():
    now = surface.public_names()
    for name, then in stored("public-names.json").items():
        assert set(then.get("members", ())) <= set(now[name].get("members", ())), name
        old, new = then.get("parameters", []), now[name].get("parameters", [])
        # What was required may have become optional.
        required = {each[0] for each in old if each[2] == "required"}
        new = [[*each[:2], "required"] if each[0] in required else each for each in new]
        assert [each for each in new if each in old] == old, name
        by_place = [each for each in old if each[1] == "POSITIONAL_OR_KEYWORD"]
        assert new[: len(by_place)] == by_place, name
        assert all(each[2] != "required" for each in new if each not in old), name


def test_commands_take_what_they_took():
    now, then = surface.flags(), stored("flags.json")
    for name, flag in then.items():
        assert set(flag["choices"]) <= set(now[name]["choices"]), name
        assert now[name]["default"] == flag["default"] and now[name]["required"] <= flag["required"], name
        # An argument that was one word may have become any number of them.
        assert now[name]["takes"] in (
            (None, "?", "*") if " argument " in name and not flag["takes"] else [flag["takes"]]
        ), name
    commands = {re.split(" -| argument", name)[0] for name in then}
    added = [name for name in now.keys() - then.keys() if re.split(" -| argument", name)[0] in commands]
    assert not [name for name in added if now[name]["required"]]


def keys(config):
    sections, network = read_sections(Config(config)), Weights("", "0" * 64)
    key = network_key("resnet50", network, sections["network"].precision)
    variants = [stage_variant(kind, sections, "resnet50", key, {}) for kind in STAGES]
    return {each.kind: each.key for each in variants}


@pytest.mark.parametrize("case", stored("keys.json").values(), ids=stored("keys.json"))
def test_the_same_settings_give_the_same_keys(case, old_tracker):
    assert case["keys"].items() <= keys(case["config"]).items()


def with_a_later_setting(kind):
    return make_dataclass(kind.__name__, [("later", int, 7)], bases=(kind,), frozen=True)


@pytest.mark.parametrize("section", sorted({name for stage in STAGES.values() for name in stage.sections}))
def test_a_later_setting_changes_a_key_only_when_it_is_set(monkeypatch, old_tracker, section):
    monkeypatch.setitem(table.SECTIONS, section, with_a_later_setting(table.SECTIONS[section]))
    released = stored("keys.json")["defaults"]["keys"].items()
    assert released <= keys({}).items() and released <= keys({section: {"later": 7}}).items()
    assert not released <= keys({section: {"later": 8}}).items()


@pytest.mark.parametrize("section", ["model", "train", "search"])
def test_a_later_setting_changes_a_runs_name_only_when_it_is_set(monkeypatch, tmp_path, begun, section):
    if section == "model":
        spec = MODELS["ta"]
        monkeypatch.setitem(
            MODELS, "ta", replace(spec, settings_class=with_a_later_setting(spec.settings_class))
        )
    else:
        name = f"{section.title()}Settings"
        monkeypatch.setattr(training_settings, name, with_a_later_setting(getattr(training_settings, name)))
    (tmp_path / "r.toml").write_text(f'[[rows]]\nmodel = "ta"\nsettings.{section}.later = [7, 8]')
    at_default, changed = run_names(tmp_path / "r.toml", begun).values()
    assert at_default == stored("default-run-names.json")["ta"] != changed


def test_the_defaults_that_keys_and_names_leave_out_never_change():
    """A new setting gets a line here. Were its default to change, old results would pass for new ones."""
    kinds = {
        TrainSettings,
        SearchSettings,
        *table.SECTIONS.values(),
        *(each.settings_class for each in MODELS.values()),
    }
    kinds -= {table.SECTIONS["network"], table.SECTIONS["sampling"]}  # whose keys are spelled out
    no_effect = {"seed", "device", "memory_megabytes", "deterministic", "max_pixels", "max_seconds"}
    left_out = {
        name: value
        for kind in kinds
        for name, value in vars(kind()).items()
        if name not in identity(kind()) and name not in no_effect
    }
    assert left_out == {
        "warmup_steps": 0,
        "decay": "none",
        "weight_decay": 0.0,
        "label_smoothing": 0.0,
        "videos_per_batch": None,
        "by_character": False,
        "contrast": 1.0,
        "typical_captions": None,
        "cider_noise": 0.0,
        "consistency": 0.0,
        "lookahead": None,
        "prompt": "Write a very short caption: who is doing what?",
        "adapt": "attention",
        "rank": 8,
        "scale": 2.0,
    }
