import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from support.jobs import call, vidcap_cache
from vidcap.artifacts import InputError, open_features
from vidcap.extractors.video.settings import Sampling
from vidcap.pipelines.commands import extract as extract_command
from vidcap.pipelines.experiments import extracting
from vidcap.pipelines.experiments.extracting import Needs, estimate_bytes, recipe_needs
from vidcap.pipelines.experiments.names import SHIPPED
from vidcap.pipelines.experiments.recipe_file import read_recipe


@pytest.fixture
def recipe(tmp_path):
    def written(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_text(text, encoding)
        return tmp_path / "mine.toml"

    return written


def test_lists_spread_into_a_grid_and_rows_inherit(recipe):
    text = """
        features = [["a"], ["a", "b"]]
        settings.train = { epochs = 3, learning_rate = 0.1 }
        [[rows]]
        model = ["ta", "tdconved"]
        settings.model.dropout = [0.1, 0.2]
        [[rows]]
        label = "“joined”"
        model = "s2vt"
        features = ["a", "b"]
        settings.model.width = 8
        [[rows]]
        init = "“joined”"
        settings.train.self-critical = true
    """
    *grid, joined, tuned = read_recipe(recipe(text, "utf-16"), {"train": {"epochs": 1}}).rows
    assert [(row.label, row.model, row.features, row.settings["model"]) for row in grid] == [
        (f"{model}, {'+'.join(features)}, dropout={dropout}", model, features, {"dropout": dropout})
        for model in ("ta", "tdconved")
        for features in (("a",), ("a", "b"))
        for dropout in (0.1, 0.2)
    ]
    assert joined.settings["train"] == {"epochs": 1, "learning_rate": 0.1}
    assert (tuned.label, tuned.baseline) == ("“joined”, self-critical", "“joined”")
    assert (tuned.model, tuned.features, tuned.settings["model"]) == ("s2vt", ("a", "b"), {"width": 8})
    assert tuned.settings["train"] == {"epochs": 1, "self_critical": True}


def test_the_manuals_example_reads(recipe):
    page = (Path(__file__).parents[3] / "docs/experiments.md").read_text()
    rows = read_recipe(recipe(re.search(r"```toml\n(.*?)```", page, re.S)[1])).rows
    assert [row.model for row in rows] == [*["mp-lstm"] * 2, *["ta"] * 2, *["tdconved"] * 3, None]


ROW = '[[rows]]\nmodel = "ta"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no [[rows]]"),
        ("seeds = [1,\nx", "not valid TOML"),
        ("seeds = 3\n" + ROW, "seeds must be a list"),
        ("seed = [3]\n" + ROW, 'Did you mean "seeds"?'),
        ("[train]\nepochs = 1\n" + ROW, "Write [settings.train]"),
        ('[rows]\nmodel = "ta"', "each under the heading [[rows]]"),
        ("[[rows]]\nmodel = []", "model must be a name"),
        ('[[rows]]\nmodel = "lstm"', 'row 1: no model is called "lstm"'),
        (ROW + ROW, 'row 2: another row is called "ta"'),
        (ROW + "settings.model.kernel = 3", 'unknown setting "kernel"'),
        (ROW + "settings.train.epochs = []", "epochs must be a whole number"),
        (ROW + "settings.train.seed = 1", "give seeds above the rows"),
        (ROW + "settings.decode.tone_map = false", "belongs above the rows"),
        (ROW + "settings.train.self_critical = true", "starts from a trained model"),
        (ROW + 'baseline = "tb"', 'baseline = "tb" must name a row'),
        (ROW + "published.CIDER = 3", "published must be numbers by name"),
        (ROW + "published.CIDEr = 3\nsettings.search.beam = [1, 2]", "this is a grid"),
        ('[[rows]]\ninit = "ta"\n' + ROW, "must name an earlier row"),
        (ROW + ROW + 'init = "ta"', "its model comes from the row that init names"),
        ('[[rows]]\nlabel = "x"', "it needs a model"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_place(recipe, text, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*{re.escape(message)}"):
        read_recipe(recipe(text))


def test_the_shipped_recipes_read_and_say_what_they_need():
    needs = {name: recipe_needs(read_recipe(name), None) for name in SHIPPED}
    assert len(needs) == 10
    assert needs["tdconved-msvd"] == Needs(["vgg19", "c3d", "resnet152"], [], False)
    assert needs["tsa-ed-msvd"] == Needs(["vgg19", "c3d", "resnet152"], ["vgg19", "resnet152"], True)
    assert needs["tdconved-msrvtt"].features == ["resnet152", "googlenet", "c3d", "mfcc"]
    only = recipe_needs(read_recipe("tsa-ed-msvd"), None, ["resnet152", "c3d"])
    assert only == Needs(["c3d", "resnet152"], ["resnet152"], True)
    with pytest.raises(InputError, match=r"neither a file nor a shipped recipe: .*tdconved-msvd"):
        read_recipe("tdconved")


def test_the_quoted_figures_stand_in_the_papers(data):
    if not (papers := data.parent / "papers").is_dir():
        pytest.skip("the papers' text is not beside the data")
    for name in SHIPPED:
        for row in (row for row in read_recipe(name).rows if row.published and not row.predictions):
            lines = (papers / ("tsa-ed.txt" if "tsa" in name else "tdconved.txt")).read_text().splitlines()
            figures = r"\b\D+".join(re.escape(f"{each:g}") + r"(\.0)?" for each in row.published.values())
            assert any(re.search(rf"\t{figures}\b", line) for line in lines), row.label


def test_extraction_follows_the_recipe_after_an_estimate(job, recipe, monkeypatch):
    job.add("a", "b")
    path = recipe('features = "resnet18"\nsettings.sampling.frames = 7\n' + ROW)

    def run(*more):
        return call(extract_command.main, job.videos, "--cache", job.cache, "--recipe", path, *more)

    assert "for 2 videos (resnet18 " in run("--estimate-only").err and not job.cache.exists()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        refused = run()
    assert refused.status == 2 and "1.0 kB is free" in refused.err and not job.cache.exists()
    assert run().status == 0
    assert len(open_features(job.cache, "resnet18")["a"]) == 7


def test_each_tdd_backbone_gets_a_pass_with_its_own_weights(job, recipe, monkeypatch):
    job.add("a")
    passes = []
    monkeypatch.setattr(extracting, "extract", lambda *_, **options: passes.append(options))
    rows = (f'[[rows]]\nlabel = "{each}"\nmodel = "tsa-ed"\ntdd = "{each}"\n' for each in ("vgg16", "vgg19"))
    extracting.extract_recipe(recipe("".join(rows)), job.videos, job.cache, weights={"vgg19": "file"})
    assert [
        (each["features"], each["tdd_backbone"], each["weights"], each["transitions"]) for each in passes
    ] == [
        (["resnet50"], "vgg16", {}, True),
        (["resnet50"], "vgg19", {"vgg19": "file"}, True),
    ]


def test_the_estimate_is_near_a_real_files_size(tmp_path):

    np.savez(tmp_path / "f.npz", a=np.random.default_rng(0).random((25, 2048), np.float32))
    assert vidcap_cache("import", tmp_path / "cache", tmp_path / "f.npz", "--name", "f").status == 0
    (file,) = (tmp_path / "cache").rglob("*.h5")
    estimate = estimate_bytes(Needs(["resnet50"], [], False), 3, lambda _: Sampling())
    assert estimate == {"resnet50": pytest.approx(3 * file.stat().st_size, rel=0.05)}
