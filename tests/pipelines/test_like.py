"""`--like`, and the warning without it."""

import pytest

from support.jobs import call
from support.toy_corpus import add_captions, small
from support.videos import write_numbered
from vidcap.artifacts import open_features
from vidcap.artifacts.variants import Variant, choose
from vidcap.pipelines import caption, train
from vidcap.pipelines.commands.extract import main


@pytest.mark.parametrize("kind", ["cache", "run"])
def test_new_videos_are_extracted_as_the_old_were(job, kind):
    job.add("a", "b")
    job.extract("--frames", 3, "--precision", "fp32", "--workers", 1)
    add_captions(job.cache, [("a", "a cat", "train"), ("b", "a dog", "train")])
    train(job.cache, out=job.folder / "run", epochs=1, config=small(), meteor=False)
    write_numbered(new := job.folder / "more/c.mp4", 9, first=40)

    cache = job.cache if kind == "cache" else job.folder / "other"
    assert call(main, new, "--cache", cache, "--like", job.folder / kind).status == 0
    assert open_features(cache, "resnet18").name == open_features(job.cache, "resnet18").name
    assert "c" in caption(job.folder / "run", cache=cache).captions
    assert "--frames cannot" in call(main, new, "--cache", cache, "--like", cache, "--frames", 2).err


def test_without_it_the_gap_is_named_and_the_advice_works(job):
    job.add("a")
    assert "--like" not in job.extract("--frames", 3, "--workers", 1).err
    name = open_features(job.cache, "resnet18").name
    job.add("b")
    said = job.extract("--workers", 1).err
    assert f"has {name}, but not of 1 video (b)" in said
    assert call(main, *said.split("`")[1].split()[1:]).status == 0
    assert list(open_features(job.cache, name)) == ["a", "b"]


def test_a_bare_name_means_the_newer_version():
    old, new = (
        Variant(
            "tdd", "net", {"parent": Variant("tracks", "tracks", {"tracking": {"version": n}}).identity()}
        )
        for n in (1, 2)
    )
    assert choose([old, new], "net", "") == choose([new, old], "net", "") == new
    assert choose([old, new], old.label, "") == old
