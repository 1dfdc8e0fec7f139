import json
import shutil
from pathlib import Path

import pytest

from support.jobs import call
from support.toy_corpus import add_captions, small, toy_cache, toy_splits, truth
from support.videos import write_numbered
from vidcap.artifacts import InputError
from vidcap.pipelines import caption, extract, train
from vidcap.pipelines.captioning.output import plain_name
from vidcap.pipelines.commands.caption import main

# Trained on the toy corpus by the first release. Never write it again: a new format gets a folder of its own.
RUN = Path(__file__).parent / "runs" / "format-1"
TRUTH = {each: truth(each) for each in toy_splits()}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return toy_cache(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RUN, tmp_path / "run")


def test_a_run_of_format_1_still_gives_its_captions(cache):
    assert caption(RUN, cache=cache).captions == TRUTH
    result = call(main, RUN, "--cache", cache, "--split", "test", "--json")
    assert result.status == 0
    assert json.loads(result.out) == json.loads((RUN / "predictions-test.json").read_text())


def test_new_videos_need_no_captions(tmp_path):
    cache = toy_cache(tmp_path, {"100": None, "101": None}, captions=False)
    result = call(main, RUN, "--cache", cache, "--beam", 1)
    assert (result.status, result.out) == (0, f"100\t{truth('100')}\n101\t{truth('101')}\n")
    with pytest.raises(InputError, match="test split"):
        caption(RUN, cache=cache, split="test")


def test_a_training_video_is_never_given_as_a_test_video(tmp_path):
    cache = toy_cache(tmp_path, {"000": "test", "029": "test", "100": "test"})
    assert list(caption(RUN, cache=cache, split="test").captions) == ["029", "100"]


def test_search_settings_lie_over_the_runs(cache):
    captions = caption(RUN, cache=cache, config={"search": {"max_words": 2}}).captions
    assert {len(text.split()) for text in captions.values()} <= {1, 2}


def test_imported_features_explain_why_raw_video_will_not_do(tmp_path):
    result = call(main, RUN, "--beam", 2, write_numbered(tmp_path / "new.mp4", 3))
    assert result.status == 2 and "imported features (looks, moves)" in result.err


def test_a_cache_without_the_runs_features_is_refused(tmp_path):
    with pytest.raises(InputError, match="moves"):
        caption(RUN, cache=toy_cache(tmp_path, toy_splits(2, 0, 0), names=["looks"]))


def test_explain_writes_a_page_for_each_video(cache, tmp_path):
    result = caption(RUN, cache=cache, split="val", explain=tmp_path / "pages")
    assert sorted((tmp_path / "pages").iterdir()) == [*result.pages.values(), tmp_path / "pages/index.html"]
    assert [page.stem for page in result.pages.values()] == list(result.captions)
    assert all(truth(each).split()[1] in page.read_text() for each, page in result.pages.items())


def test_a_page_shows_the_attention_of_the_contrast_that_was_searched_with(cache, tmp_path):
    def first(folder, **search):
        config = {"search": search | {"max_words": 2}}  # of so short a caption the model is never sure
        result = caption(RUN, cache=cache, split="val", explain=tmp_path / folder, config=config)
        return result.captions["018"], result.pages["018"].read_text()

    (text, plain), (same_text, stressed) = first("plain"), first("stressed", contrast=1.4)
    assert same_text == text and stressed != plain


def test_page_names_are_plain_and_distinct():
    ids = [
        "clip",
        "Clip",
        "a/b",
        "a_b",
        "../up",
        "/etc/x",
        ".hidden",
        "é" * 300,
        "é" * 301,
        "a\0\n",
        "x\udcff",
    ]
    taken = set()
    for each in ids:
        name = plain_name(each, taken)
        assert name.isprintable() and "/" not in name and name[0] != "." and len(name.encode()) < 256
        taken.add(name.casefold())
    assert len(taken) == len(ids) and {"clip.html", "a_b.html"} < taken


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([RUN], "name the videos"),
        ([RUN, "a.mp4", "--cache", "c"], "not both"),
        ([RUN, "a.mp4", "--split", "test"], "needs --cache"),
        ([RUN, "a.mp4", "--beam", 0], "beam must be"),
        ([RUN, "a.mp4", "--weights", "resnet50"], "NAME=FILE"),
        ([RUN, "a.mp4", "--explain", RUN / "run.json"], "is a file"),
        ([RUN / "nowhere", "a.mp4"], "is not a folder"),
        ([RUN.parent, "a.mp4"], "has no run.json"),
    ],
)
def test_unusable_arguments_are_exit_2(arguments, message):
    result = call(main, *arguments)
    assert (result.status, result.out) == (2, "") and message in result.err


@pytest.mark.parametrize("name", ["run.json", "vocabulary.json", "weights.safetensors"])
@pytest.mark.parametrize("damage", [None, lambda data: data[:-20], lambda data: b"[1]", lambda data: b"{}"])
def test_a_damaged_run_is_named(run, cache, name, damage):
    if damage:
        (run / name).write_bytes(damage((run / name).read_bytes()))
    else:
        (run / name).unlink()
    with pytest.raises(InputError, match=name):
        caption(run, cache=cache)


def test_one_changed_bit_of_the_weights_is_noticed(run, cache):
    data = bytearray((run / "weights.safetensors").read_bytes())
    data[-9] ^= 1
    (run / "weights.safetensors").write_bytes(data)
    with pytest.raises(InputError, match="hash"):
        caption(run, cache=cache)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "format 2.*Upgrade"),
        ('"width": 16', '"width": 17', "do not fit"),
        ('"model": "tdconved"', '"model": "newer"', "newer"),
        ('"features"', '"other"', "run.json cannot be used"),
    ],
)
def test_a_changed_description_is_refused(run, cache, old, new, message):
    (run / "run.json").write_text((run / "run.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        caption(run, cache=cache)


def test_a_copied_run_gives_from_raw_video_what_it_gave_from_the_cache(job):
    texts = {"one": "first of all", "two": "second", "sub/three": "the third one"}
    for number, name in enumerate(texts):
        write_numbered(job.videos / f"{name}.mp4", 12, first=70 * number)
    extract(job.videos, job.cache, features="resnet18", frames=4, workers=1)
    add_captions(job.cache, [(name, text, "train") for name, text in texts.items()])
    trained = train(job.cache, out=job.folder / "run", config=small(), epochs=40)
    assert caption(trained.run, cache=job.cache).captions == texts

    original = (job.videos / "one.mp4").read_bytes()
    write_numbered(job.videos / "one.mp4", 12, first=7)
    pages = caption(trained.run, cache=job.cache, explain=job.folder / "stale").pages
    assert [name for name, page in pages.items() if "has changed" in page.read_text()] == ["one"]
    (job.videos / "one.mp4").write_bytes(original)

    copy = shutil.move(trained.run, job.folder / "elsewhere")
    shutil.rmtree(job.cache)
    (job.videos / "broken.mp4").write_text("not a video")
    result = call(main, copy, job.videos, "--json", "--explain", job.folder / "pages")
    assert {each["image_id"]: each["caption"] for each in json.loads(result.out)} == texts
    assert result.status == 1 and "broken: " in result.err
    assert len(list((job.folder / "pages").iterdir())) == 3 + 1  # and their index
