"""Users' own models and backbones, from a folder outside the checkout."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from support import surface
from support.jobs import BIN, call, snapshot, vidcap_cache
from support.toy_corpus import toy_cache, truth
from support.videos import write_numbered
from vidcap.artifacts import InputError, open_features
from vidcap.artifacts.own_code import parse_choice
from vidcap.extractors import read_frames
from vidcap.pipelines import caption, extract, extract_recipe, open_dataset, train, train_recipe
from vidcap.pipelines.commands import caption as caption_command
from vidcap.pipelines.commands import train as train_command

ROOT = Path(__file__).parents[2]
MODEL, BACKBONE = "own_captioner.py:MyCaptioner", "own_backbone.py:MyBackbone"
SPELLER = "own_models.py:Speller"
RECIPE = f"""
seeds = [0]
features = "{BACKBONE}"
settings.sampling.frames = 3
settings.network.precision = "fp32"
settings.train.epochs = 2
settings.model.width = 8

[[rows]]
model = ["{MODEL}", "mp-lstm"]
"""
QUICK = {"train": {"learning_rate": 0.02, "batch_size": 12, "precision": "fp32", "patience": 0}}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return toy_cache(tmp_path_factory.mktemp("toy"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for file in (*(ROOT / "examples").glob("*.py"), ROOT / "tests/support/own_models.py"):
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "unused")  # so that what loading adds to the path is undone
    return tmp_path


def edit(name, old="", new="# edited\n"):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))


def quick(cache, model, out="run", **options):
    options = {"features": ["looks", "moves"], "epochs": 1, "config": QUICK, "meteor": False} | options
    return train(cache, model=model, out=out, **options)


@pytest.mark.accept
def test_the_examples_go_through_a_recipe_on_two_workers_to_captions(folder):
    for number in range(4):
        write_numbered(folder / f"videos/{number}.mp4", 5, first=9 * number)
    rows = [
        f"{number},clip {number},{split}" for number, split in enumerate(["train", "train", "test", "test"])
    ]
    Path("captions.csv").write_text("\n".join(["id,caption,split", *rows]))
    Path("recipe.toml").write_text(RECIPE)

    def command(name, *arguments):
        done = subprocess.run(
            [BIN / name, *arguments, "--workers", "2"], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done

    command(
        "vidcap-extract",
        "videos",
        "--captions",
        "captions.csv",
        "--cache",
        "cache",
        "--recipe",
        "recipe.toml",
    )
    frames = read_frames("videos/1.mp4", 3).reshape(3, 4, 12, 4, 16, 3).mean((2, 4)).transpose(0, 3, 1, 2)
    means = open_dataset("cache", BACKBONE)["1"].features[:, :48] * 64 + 128
    np.testing.assert_allclose(means, frames.reshape(3, 48), atol=6)  # the resizing blurs the cells' edges

    assert (
        "2 runs: 0 finished, 2 to do"
        in command("vidcap-train", "cache", "--recipe", "recipe.toml", "--no-meteor").stderr
    )
    [run] = Path("runs").glob("MyCaptioner-*/seed-0")
    assert str(folder) not in (run / "run.json").read_text()
    with pytest.raises(InputError, match=r"never runs code by itself.*--features FILE\.py:MyBackbone"):
        caption(run, "videos", model=MODEL)
    raw = call(
        caption_command.main,
        run,
        "videos",
        "--model",
        MODEL,
        "--features",
        BACKBONE,
        "--json",
        "--explain",
        "pages",
    )
    from_cache = caption(run, cache="cache", model=MODEL).captions
    assert {each["image_id"]: each["caption"] for each in json.loads(raw.out)} == from_cache
    assert len(from_cache) == len(list(Path("pages").glob("?.html"))) == 4

    before = snapshot("runs", "run.json")
    edit("own_captioner.py")
    again = call(train_command.main, "cache", "--recipe", "recipe.toml", "--no-meteor")
    assert "2 runs: 1 finished, 1 to do" in again.err
    [(new, _)] = snapshot("runs", "run.json").items() - before.items()
    assert new.parts[1].startswith("MyCaptioner-") and new not in before

    assert extract("videos", "cache", features=BACKBONE, frames=3, precision="fp32").reused == 4
    edit("own_backbone.py")
    assert "as that file is now" in call(train_command.main, "cache", "--recipe", "recipe.toml").err
    with pytest.raises(InputError, match=r"own_backbone\.py has changed"):
        caption(run, "videos", model=f"{ROOT}/examples/{MODEL}", features=BACKBONE)


def test_the_example_learns(cache):
    trained = quick(cache, MODEL, epochs=12, config=QUICK | {"model": {"width": 32}})
    assert trained.model == "MyCaptioner"
    assert trained.predictions == {each: truth(each) for each in trained.predictions}


def test_a_run_never_runs_code_by_itself(cache, folder, caplog):
    expected = quick(cache, MODEL).predictions
    edit("own_captioner.py", "from dataclasses", "open('ran', 'w')\nfrom dataclasses")
    for start in (lambda: caption("run", cache=cache), lambda: train(cache, out="more", init="run")):
        with pytest.raises(InputError, match=r"Name the class's file with --model FILE\.py:MyCaptioner"):
            start()
    with pytest.raises(InputError, match=r"has changed.*--allow-changed-code"):
        caption("run", cache=cache, model=MODEL)
    about = json.loads(Path("run/run.json").read_text())
    shutil.copytree("run", "forged")
    Path("forged/run.json").write_text(json.dumps(about | {"model": f"{folder}/{MODEL}", "code": None}))
    with pytest.raises(InputError, match="no model is called"):
        caption("forged", cache=cache)
    assert not Path("ran").exists()
    assert (
        caption("run", cache=cache, split="test", model=MODEL, allow_changed_code=True).captions == expected
    )
    assert "has changed" in caplog.text


def test_a_module_of_a_package_may_import_its_neighbours(cache):
    Path("lab").mkdir()
    Path("lab/__init__.py").write_text("")
    Path("lab/sizes.py").write_text("WIDTH = 7")
    shutil.move("own_captioner.py", "lab/models.py")
    edit("lab/models.py", "from torch", "from .sizes import WIDTH\nfrom torch")
    edit("lab/models.py", "= 256", "= WIDTH")
    quick(cache, "lab.models:MyCaptioner")
    assert load_file("run/weights.safetensors")["video.bias"].shape == (7,)
    Path("lab/api.py").write_text("from .models import MyCaptioner")
    with pytest.raises(InputError, match=r"Name it as lab\.models:MyCaptioner"):
        quick(cache, "lab.api:MyCaptioner", "other")


def test_a_tokenizer_of_its_own_and_frozen_weights(cache, caplog):
    trained = quick(cache, SPELLER, epochs=25)
    assert trained.predictions == {each: truth(each) for each in trained.predictions}
    assert "(288 frozen)" in caplog.text and "letters" in caplog.text
    assert "base.weight" not in load_file("run/weights.safetensors")
    assert caption("run", cache=cache, split="test", model=SPELLER).captions == trained.predictions

    # Another seed's base, and a part that was trained and is frozen now: no constructor gives these again.
    still = {"train": {"learning_rate": 1e-9, "precision": "fp32"}, "model": {"freeze": ["base", "cell"]}}
    quick(cache, SPELLER, "tuned", init="run", seed=1, self_critical=True, config=still)
    assert caption("tuned", cache=cache, split="test", model=SPELLER).captions == trained.predictions

    edit(
        "own_models.py",
        "        for name in settings.freeze",
        "        self.base.bias.data += 1\n        for name in settings.freeze",
    )
    with pytest.raises(InputError, match="frozen weights are not those"):
        caption("run", cache=cache, model=SPELLER, allow_changed_code=True)


@pytest.mark.parametrize(
    ("model", "old", "new", "message"),
    [
        ("nowhere.py:MyCaptioner", "", "", "no such file"),
        ("no.where:MyCaptioner", "", "", "if Python can import it"),
        ("own_captioner.py:MyCaptoner", "", "", 'Did you mean "MyCaptioner"'),
        ("own_captioner.py:State", "", "", "must derive from vidcap.captioners.Captioner"),
        (MODEL, "def start", "def begin", "lacks these methods: start"),
        (MODEL, "def start(self,", "def start(self,,", "SyntaxError"),
        (MODEL, "from torch", "import absent\nfrom torch", "own_captioner.py, line 9: ModuleNotFoundError"),
        (MODEL, "from torch", "raise SystemExit(0)\nfrom torch", "own_captioner.py, line 9: SystemExit"),
        (MODEL, ".mean(1)", ".mean(7)", "own_captioner.py, line 39: IndexError"),
        (MODEL, "return captions.loss(self.output(states))", "return states", "while using"),
    ],
)
def test_a_mistake_in_a_model_is_exit_2_with_its_place(cache, model, old, new, message):
    edit("own_captioner.py", old, new)
    result = call(train_command.main, cache, "--features", "looks", "--model", model, "--out", "run")
    assert result.status == 2 and message in result.err


def test_its_settings_are_checked_like_ours(cache):
    for values, message in (
        ({"widht": 8}, 'Did you mean "width"'),
        ({"width": "8"}, "must be a whole number"),
    ):
        with pytest.raises(InputError, match=message):
            quick(cache, MODEL, config={"model": values})


def test_a_backbones_weights_are_in_its_key_and_never_random(folder):
    write_numbered(folder / "a.mp4", 5)
    edit(
        "own_backbone.py",
        "super().__init__()",
        "super().__init__()\n        self.gain = nn.Parameter(torch.rand(1))",
    )
    edit("own_backbone.py", ".flatten(1)", ".flatten(1) * 0 + self.gain")
    with pytest.raises(InputError, match="other weights each time that it is built"):
        extract("a.mp4", "cache", features=BACKBONE)
    save_file({"gain": torch.tensor([3.0])}, "gain.safetensors")
    summary = extract("a.mp4", "cache", features=BACKBONE, weights={"MyBackbone": "gain.safetensors"})
    assert (open_features("cache", *summary.features)["a"] == 3).all()

    edit("own_backbone.py", ".flatten(1) * 0", " * 0")
    with pytest.raises(InputError, match=r"shape \(batch, width\).*\(2, 6, 4, 4\)"):
        extract("a.mp4", "cache", features=BACKBONE, weights={"MyBackbone": "gain.safetensors"})


def test_a_worker_refuses_a_file_that_was_edited_after_it_was_named():
    code = parse_choice(MODEL)
    edit("own_captioner.py")
    with pytest.raises(InputError, match="has changed since the command started"):
        code.load()


def test_the_examples_use_public_names_only():
    public = surface.public_names()
    for file in (ROOT / "examples").glob("*.py"):
        imports = re.findall(r"^from (vidcap\S*) import (.*)", file.read_text(), re.MULTILINE)
        assert imports and all(
            f"{module}.{name}" in public for module, names in imports for name in names.split(", ")
        )


@pytest.mark.parametrize("name", ["vgg:fc7", "json:fc7"])
def test_imported_features_may_be_named_like_a_class(folder, name):
    cache = toy_cache(folder / "toy", names=["looks"])
    assert vidcap_cache("import", cache, folder / "toy/looks.npz", "--name", name).status == 0
    Path("r.toml").write_text(
        f'seeds = [0]\nfeatures = "{name}"\n[[rows]]\nmodel = "ta"\nsettings.model.width = 4'
    )
    assert extract_recipe("r.toml", cache=cache) == []
    assert not train_recipe(cache, "r.toml", epochs=1, meteor=False).failed
    assert len(open_dataset(cache, name)) == 30
