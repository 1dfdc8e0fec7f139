import shlex

import numpy as np
import pytest

from support.jobs import call, raw_inputs, snapshot, vidcap_cache
from vidcap.artifacts import InputError
from vidcap.pipelines import extract
from vidcap.pipelines.commands.extract import main
from vidcap.pipelines.dataset.corpus import open_corpus
from vidcap.pipelines.dataset.inputs import matching_inputs


def cache_of(folder, *ids, name="mine"):
    np.savez(folder / "features.npz", **{id_: np.full((2, 3), number) for number, id_ in enumerate(ids)})
    assert vidcap_cache("import", folder / "cache", folder / "features.npz", "--name", name).status == 0
    return folder / "cache"


def read(cache, *rows, header="video_id,caption"):
    path = cache.parent / "captions.csv"
    path.write_text("\n".join([header, *rows]) + "\n")
    extract(cache=cache, captions=path)


def test_a_file_replaces_the_captions_of_its_videos_however_it_spells_them(tmp_path):
    cache = cache_of(tmp_path, "x", "y")
    read(cache, "x,one", "x,two", "y,kept")
    for rows, expected in [
        (["x.mp4,three"], ["three"]),
        (["x,one", "x,two"], ["one", "two"]),
        (["x,one", "x.mp4,three"], ["one", "three"]),
        (["x,one"], ["one"]),
    ]:
        read(cache, *rows)
        assert open_corpus(cache, None).captions == {"x": expected, "y": ["kept"]}


def test_captions_may_come_before_their_videos_and_splits_outlive_new_captions(tmp_path):
    read(tmp_path / "cache", "x,one,train", "y,two,test", header="video_id,caption,split")
    cache = cache_of(tmp_path, "cats/x", "y")
    read(cache, "y,corrected")
    assert open_corpus(cache, None).splits["y"] == "test"
    assert open_corpus(cache, None).captions == {"cats/x": ["one"], "y": ["corrected"]}


@pytest.mark.parametrize("ids", [("vid1", "vid2"), ("abc_0_5", "xyz_1_9")])
def test_videos_that_come_later_are_found_by_either_name_in_a_mapping(tmp_path, ids):
    files = {
        "sents.txt": "vid1\tone bar\nvid2\ttwo bars\n",
        "youtube_mapping.txt": "abc_0_5 vid1\nxyz_1_9 vid2\n",
    }
    for name, text in (files | {"list.txt": "vid2\n"}).items():
        (tmp_path / name).write_text(text)
    extract(cache=tmp_path / "cache", captions=[tmp_path / name for name in files])
    extract(cache=tmp_path / "cache", splits={"test": tmp_path / "list.txt"})
    corpus = open_corpus(cache_of(tmp_path, *ids), None)
    assert corpus.captions == {ids[0]: ["one bar"], ids[1]: ["two bars"]} and corpus.splits[ids[1]] == "test"


def test_what_is_unmatched_is_counted_and_named(tmp_path, caplog):
    cache = cache_of(tmp_path, "x", "silent")
    read(cache, "x,one", "ghost,two")
    open_corpus(cache, None)
    notes = caplog.text
    assert "1 id with no video: ghost" in notes and "1 video with no caption: silent" in notes


def test_no_match_at_all_shows_an_id_from_each_side(tmp_path):
    cache = cache_of(tmp_path, "video1")
    read(cache, "vid1,one")
    with pytest.raises(InputError, match=r'"vid1".*"video1"'):
        open_corpus(cache, None)


def test_a_caption_that_fits_several_videos(tmp_path):
    cache = cache_of(tmp_path, "cats/x", "y")
    read(cache, "x,one", "y,two")
    cache_of(tmp_path, "dogs/x")
    assert open_corpus(cache, None).captions == {"cats/x": ["one"], "y": ["two"]}
    files = snapshot(cache)
    with pytest.raises(InputError, match="fits 2 videos"):
        read(cache, "x.mp4,other")
    assert snapshot(cache) == files
    assert vidcap_cache("remove", cache, "--captions", "x", "--yes").status == 0
    assert open_corpus(cache, None).captions == {"y": ["two"]}


def test_several_features_must_be_chosen_among(tmp_path):
    cache_of(tmp_path, "x", "y", name="audio")
    cache = cache_of(tmp_path, "x", name="motion")
    read(cache, "x,one", "y,two")
    with pytest.raises(InputError, match=r"audio, motion\. Name one or more with --features"):
        open_corpus(cache, None)
    assert open_corpus(cache, ["motion", "audio"]).inputs.ids == ["x"]


def test_the_command_in_the_error_adds_what_is_missing(job):
    pytest.importorskip("en_core_web_sm")
    job.add("a")
    job.cache = job.folder / "my cache; $(x)"
    job.extract()
    read(job.cache, "a,A bar moves.")
    with pytest.raises(InputError) as refusal:
        open_corpus(job.cache, None, trajectories=True, transitions=True)
    program, *arguments = shlex.split(str(refusal.value).splitlines()[-1])
    assert program == "vidcap-extract" and "Parsed 1 sentence" in call(main, *arguments).out
    corpus = open_corpus(job.cache, None, trajectories=True, transitions=True)
    assert len(corpus.transitions["a", "bar", "moves"]) == 6 and corpus.inputs.spec.tdd.name == "resnet18"
    assert "Parsed" not in call(main, *arguments).out


def test_a_recipe_gives_from_raw_video_what_the_cache_holds(job):
    job.use_real_networks()
    job.add("a")
    job.extract("--frames", 3, "--trajectories")
    read(job.cache, "a,one")
    inputs = open_corpus(job.cache, None, trajectories=True).inputs
    raw = raw_inputs(job.videos / "a.mp4", inputs.spec)
    np.testing.assert_array_equal(raw.features[0].features, inputs.features[0]["a"])
    np.testing.assert_array_equal(raw.candidates.maps, inputs.candidates("a", True).maps)

    extract(job.videos / "a.mp4", job.folder / "other", features="resnet18", frames=4)
    with pytest.raises(InputError, match=r"with other settings(.|\n)*sampling.frames 4"):
        matching_inputs(job.folder / "other", inputs.spec)
    with pytest.raises(InputError, match="trained on other weights"):
        raw_inputs(job.videos, inputs.spec, {"resnet18": job.videos / "a.mp4"})
