"""A cache of generated features in which each video's caption can be read from its features."""

import csv
import itertools
import json

import numpy as np

from support.jobs import vidcap_cache
from vidcap.pipelines import extract

ANIMALS, ACTIONS = ("cat", "dog", "bird"), ("runs", "sleeps")
KINDS = list(itertools.product(range(len(ANIMALS)), range(len(ACTIONS))))
SMALL = {
    "model": {"width": 16, "attention_width": 8, "dropout": 0.0, "feature_dropout": 0.0},
    "train": {"learning_rate": 0.01, "batch_size": 12, "precision": "fp32", "device": "cpu"},
}


def toy_splits(train=18, val=6, test=6):
    names = ["train"] * train + ["val"] * val + ["test"] * test
    return {f"{number:03}": name for number, name in enumerate(names)}


def truth(video_id):
    animal, action = KINDS[int(video_id) % len(KINDS)]
    return f"a {ANIMALS[animal]} {ACTIONS[action]} outside"


def toy_features(video_id):
    """Two features of unlike lengths and scales: one shows the animal, the other the action."""
    animal, action = KINDS[int(video_id) % len(KINDS)]
    random = np.random.default_rng(int(video_id))
    looks = np.eye(3)[animal] + random.normal(0, 0.05, (4, 3))
    moves = np.eye(2)[action] + random.normal(0, 0.05, (3 + int(video_id) % 5, 2))
    return {"looks": (1000 * looks).astype(np.float32), "moves": (moves / 1000).astype(np.float32)}


def add_captions(cache, rows):
    """rows: (id, caption, split)."""
    path = cache.parent / "captions.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("video_id", "caption", "split"), *rows])
    extract(cache=cache, captions=path)


def toy_cache(folder, splits=None, *, names=("looks", "moves"), captions=True):
    splits, cache = splits or toy_splits(), folder / "cache"
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        np.savez(folder / f"{name}.npz", **{each: toy_features(each)[name] for each in splits})
        assert vidcap_cache("import", cache, folder / f"{name}.npz", "--name", name).status == 0
    if captions:
        texts = [(each, truth(each), split) for each, split in splits.items()]
        add_captions(cache, [*texts, *((each, f"{text.upper()}!", split) for each, text, split in texts)])
    return cache


def small(**sections):
    """The settings of a model that learns this in a second, with `sections` laid over them."""
    return {name: SMALL.get(name, {}) | sections.get(name, {}) for name in SMALL | sections}


def write_config(path, config):
    lines = [
        line
        for name, values in config.items()
        for line in (f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in values.items()))
    ]
    path.write_text("\n".join(lines))
    return path
