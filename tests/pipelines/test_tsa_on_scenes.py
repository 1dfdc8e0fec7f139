"""Do trajectories matter? Default models, from raw generated video. Run with -s to see the figures."""

import csv

import numpy as np
import pytest

from support.pages import attended
from vidcap.pipelines import caption, extract, train
from vidcap.pipelines.dataset.corpus import open_corpus
from vidcap.pipelines.demo.scenes import COLOURS, GROUNDS, SHAPES, random_scene

pytestmark = pytest.mark.accept

SPLITS = ["train"] * 80 + ["val"] * 15 + ["test"] * 60
THINGS = list(zip(COLOURS, SHAPES, strict=True))


def scenes_of(seed, looks, moving):
    """Three things in each, of which the first `moving` move."""
    random, scenes = np.random.default_rng(seed), {}
    for number, split in enumerate(SPLITS):
        chosen, ground = looks(random), str(random.choice(list(GROUNDS)))
        scenes[f"{split}-{number}"] = random_scene(random, ground, chosen[:moving], chosen[moving:])
    return scenes


def cache_of(folder, scenes, describe):
    (folder / "videos").mkdir(parents=True, exist_ok=True)
    for video_id, scene in scenes.items():
        scene.write(folder / "videos" / f"{video_id}.mp4")
    with (folder / "captions.csv").open("w", newline="") as file:
        rows = [(each, describe(scene), each.partition("-")[0]) for each, scene in scenes.items()]
        csv.writer(file).writerows([("video_id", "caption", "split"), *rows])
    stages = {"features": "resnet18", "frames": 3, "trajectories": True, "transitions": True}
    summary = extract(folder / "videos", folder / "cache", captions=folder / "captions.csv", **stages)
    assert not summary.failed
    return folder / "cache"


def name(thing):
    return f"{thing.colour} {thing.shape}"


def test_the_one_that_moves_is_named(tmp_path):
    def looks(random):  # any of four colours with any of three shapes, and both must be right
        return [
            (THINGS[a][0], THINGS[b][1])
            for a, b in zip(random.permutation(4)[:3], random.permutation(3), strict=True)
        ]

    scenes = scenes_of(1, looks, moving=1)
    cache, right = cache_of(tmp_path, scenes, lambda scene: f"the {name(scene.things[0])} is moving"), {}
    for model in ("tsa-ed", "tsa-ed-global"):
        said = train(cache, model=model, out=tmp_path / model, meteor=False).predictions
        right[model] = np.mean(
            [said[each] == f"the {name(scenes[each].things[0])} is moving" for each in said]
        )
        print(f"{model} names the moving thing in {right[model]:.1%} of {len(said)} clips")
    assert right["tsa-ed"] >= 0.9 and right["tsa-ed-global"] <= 0.5


def owners(video, scene):
    """For each cluster, the thing on which most of its tracks start."""
    tracks = video.tracks
    distances = [
        np.linalg.norm(tracks.points[:, 0] - each.centres[tracks.start_frames], axis=1)
        for each in scene.things
    ]
    nearest = np.argmin(distances, axis=0)
    labels = video.clusters.labels
    return [
        scene.things[np.bincount(nearest[labels == label]).argmax()]
        for label in range(labels.max(initial=-1) + 1)
    ]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    scenes = scenes_of(2, lambda random: [THINGS[at] for at in random.permutation(6)[:3]], moving=2)
    return tmp_path_factory.mktemp("pairs"), scenes


@pytest.mark.parametrize("order", ["fixed", "random"])
def test_each_name_attends_a_cluster_on_its_own_thing(pairs, order):
    def describe(scene):
        names = [name(each) for each in scene.things[:2]]
        return "the {} and the {} are moving".format(*(sorted(names) if order == "fixed" else names))

    folder, scenes = pairs
    cache = cache_of(folder, scenes, describe)
    train(cache, model="tsa-ed", out=folder / order, meteor=False)
    result = caption(folder / order, cache=cache, split="test", explain=folder / f"pages-{order}")
    inputs, named, right = open_corpus(cache, None, trajectories=True).inputs, [], []
    for video_id, text in result.captions.items():
        words, regions, scene = text.split(), attended(result.pages[video_id]), scenes[video_id]
        owner = owners(inputs.video(video_id), scene)
        named.append(all(name(thing) in text for thing in scene.things[:2]))
        right.append(
            named[-1]
            and all(
                not region.whole and all(owner[cluster] is thing for cluster in region.clusters)
                for thing in scene.things[:2]
                for region in (regions[words.index(thing.colour)], regions[words.index(thing.shape)])
            )
        )
    print(f"{order} order: both named in {np.mean(named):.1%}, and attended in {np.mean(right):.1%}")
    assert np.mean(right) >= 0.75
