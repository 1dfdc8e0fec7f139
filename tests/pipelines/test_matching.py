"""SigLIP and CLIP against transformers, and search and fit on scenes whose content is known.

SigLIP's weights are the published ones: if they cannot be fetched, these tests fail.
"""

import json
import shutil

import numpy as np
import pytest
import torch

from support.backbones import cosines, embed, load, pictures, published
from support.jobs import call, vidcap_cache
from support.toy_corpus import toy_cache
from support.videos import write_video
from vidcap.artifacts import InputError, open_features
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.loading import load_text_tower
from vidcap.pipelines import evaluate, extract, open_search
from vidcap.pipelines.commands.evaluate import main
from vidcap.pipelines.demo.scenes import random_scene

TEXTS = ["A dog, on a skateboard!", "it's the man's  t-shirt", "word " * 100]
TRUE = {"red": "a red ball on green grass", "blue": "a blue square on yellow sand"}


@pytest.mark.accept
def test_both_towers_are_those_of_transformers():
    from transformers import AutoProcessor, SiglipModel

    name, weights, frames = "google/siglip-base-patch16-224", find_weights("siglip"), pictures(2)
    inputs = AutoProcessor.from_pretrained(name)(
        text=TEXTS, images=frames, padding="max_length", truncation=True, return_tensors="pt"
    )
    with torch.no_grad():
        theirs = SiglipModel.from_pretrained(name, use_kernels=False)(**inputs)
    assert cosines(embed(load("siglip", weights), frames), theirs.image_embeds).min() > 0.9999
    tower = load_text_tower("siglip", weights, "fp32", "cpu")
    assert cosines(tower.embed(TEXTS), theirs.text_embeds).min() > 0.9999
    assert [tower.is_too_long(text) for text in TEXTS] == [False, False, True]


def scene(colour):
    looks = {"red": ("grass", [("red", "ball")]), "blue": ("sand", [("blue", "box")])}
    return list(random_scene(np.random.default_rng(0), *looks[colour]).frames())


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """`long` shows noise, but for the blue scene from 60 s on. One of `red`'s labels is wrong."""
    folder = tmp_path_factory.mktemp("matching")
    for colour in TRUE:
        write_video(folder / f"videos/{colour}.mp4", scene(colour))
    noise = pictures(1, *scene("blue")[0].shape[:2])
    write_video(folder / "videos/long.mp4", noise * 6 + scene("blue")[:6], fps=0.1)
    labels = [*TRUE.items(), ("red", "a woman slices an onion")]
    (folder / "labels.json").write_text(json.dumps([{"id": id_, "caption": text} for id_, text in labels]))
    extract(
        folder / "videos",
        folder / "cache",
        captions=folder / "labels.json",
        features="siglip",
        frames=2,
        workers=1,
    )
    return folder / "cache"


def test_search_finds_the_video_and_the_moment(cache):
    searcher = open_search(cache)
    (best,), blue = searcher.search(TRUE["red"], 1), searcher.search(TRUE["blue"])
    assert best.id == "red" and {each.id for each in blue[:2]} == {"blue", "long"}
    assert next(each.time_seconds for each in blue if each.id == "long") == pytest.approx(90)
    rows = torch.nn.functional.normalize(torch.from_numpy(open_features(cache, "siglip")["red"]))
    query = load_text_tower("siglip", find_weights("siglip"), "fp32", "cpu").embed([TRUE["red"]])
    assert best.score == pytest.approx(cosines(rows.mean(0)[None], query)[0], abs=3e-3)
    for text in ("", " ?! ", "猫が走る"):
        with pytest.raises(InputError, match="knows no word"):
            searcher.search(text)


def test_the_index_follows_the_cache_and_outlives_damage(cache, tmp_path):
    def found():
        return [each["id"] for each in json.loads(vidcap_cache("search", copy, TRUE["red"], "--json").out)]

    copy = shutil.copytree(cache, tmp_path / "cache")
    first, *others = found()
    vidcap_cache("remove", copy, "--videos", first, "--yes")
    assert found() == others and vidcap_cache("verify", copy).status == 0
    (index,) = copy.rglob("search-index.h5")
    index.write_bytes(index.read_bytes()[:-9])
    assert found() == others


def test_the_wrong_label_is_listed_first(cache):
    result = call(main, "--cache", cache)
    assert result.status == 0 and result.out.splitlines()[2].endswith("a woman slices an onion")


def test_fit_needs_no_references_and_joins_the_other_scores(cache):
    alone = evaluate({"red.mp4": TRUE["blue"], "blue": TRUE["blue"], "absent": "a cat"}, cache=cache)
    assert alone.videos["red.mp4"]["fit"] < alone.videos["blue"]["fit"] and "absent" in alone.notes[0]
    both = evaluate(TRUE, {id_: [f"{text} today"] for id_, text in TRUE.items()}, cache=cache, meteor=False)
    assert both.videos["blue"]["fit"] == pytest.approx(alone.videos["blue"]["fit"], abs=1e-3)
    assert {"CIDEr", "fit"} <= both.corpus.keys() and "|fit:siglip@" in both.signature


def test_other_features_are_refused_with_the_command_that_helps(tmp_path):
    result = vidcap_cache("search", toy_cache(tmp_path), "a dog")
    assert result.status == 2 and "--features siglip" in result.err
    assert "--references" in call(main, "a.json").err


def test_clips_text_tower_lies_among_its_frames():
    weights, frames = published("clip-vit-b32"), [scene(colour)[0] for colour in TRUE]
    tower = load_text_tower("clip-vit-b32", weights, "fp32", "cpu")
    texts, rows = tower.embed([*TRUE.values(), TEXTS[2]]), embed(load("clip-vit-b32", weights), frames)
    assert (rows @ texts.T).argmax(1).tolist() == [0, 1] and cosines(rows, texts[:2]).min() > 0.25
    assert cosines(tower.embed([TRUE["red"]]), texts[:1])[0] > 0.9999  # with no padding
