"""The tutorial's own files and commands, with a stand-in for the backbone and tiny models."""

import csv
import json
import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from support.jobs import call
from support.toy_corpus import small, write_config
from support.videos import write_numbered

ROOT = Path(__file__).parent.parent
SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
CHEAPLY = {
    "vidcap-extract": ["--workers", 1],
    "vidcap-train": ["--config", "tiny.toml", "--epochs", 1, "--no-meteor"],
    "vidcap-eval": ["--no-meteor"],
}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.S | re.M)


@pytest.mark.accept
def test_the_tutorial_runs(job, tiny_published, monkeypatch):
    monkeypatch.chdir(job.folder)
    (captions,), (recipe,) = blocks("csv"), blocks("toml")
    Path("captions.csv").write_text(captions)
    Path("compare.toml").write_text(recipe)
    Path("more.csv").write_text("video_id,caption,split\nlater,a zebra grazes,train\n")
    write_config(Path("tiny.toml"), small())
    job.add(*dict.fromkeys(row["video_id"] for row in csv.DictReader(captions.splitlines())))
    write_numbered(job.folder / "new_videos/new.mp4", 20, first=50)
    write_numbered(job.folder / "more_videos/later.mp4", 20, first=80)

    printed = {}
    for line in "".join(blocks("sh")).splitlines():
        name, *arguments = shlex.split(line)
        cheaply = ["--no-meteor"] if "vlm" in arguments else CHEAPLY.get(name, ())
        result = call(import_module(SCRIPTS[name].split(":")[0]).main, *arguments, *cheaply)
        assert result.status == 0, f"{line}\n{result.err}"
        assert name != "vidcap-caption" or result.out.startswith("new\t")
        printed[name] = result.out

    assert "CIDEr-D" in printed["vidcap-eval"]
    assert Path("pages/new.html").exists() and "<img" in Path("runs/first/report.html").read_text()
    assert Path("runs/tables/compare-test.md").read_text().count("3 seeds") == 3
    assert "zebra" in json.loads(Path("runs/second/vocabulary.json").read_text())
