import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from torch.utils.data import DataLoader

from support.toy_corpus import toy_cache, toy_features, toy_splits, truth
from vidcap.artifacts import InputError
from vidcap.pipelines import open_dataset, train

STORED = Path(__file__).parents[1] / "artifacts/format_1/cache"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return toy_cache(tmp_path_factory.mktemp("toy"))


def plain(kind, name):
    """Without our reader."""
    for path in STORED.rglob("*.h5"):
        with h5py.File(path) as file:
            if f'"kind": "{kind}"' in file.attrs["provenance"][:40]:
                return file[name][()]
    raise KeyError(kind)


def test_an_example_holds_all_that_the_cache_has():
    example = pickle.loads(pickle.dumps(open_dataset(STORED, "resnet18")["square"]))
    assert (example.captions, example.split) == (["A square slides to the right."], "train")
    assert example.path == Path("/data/format-1/videos/square.mp4")
    for ours, theirs in (
        (example.features, plain("features", "features")),
        (example.times, plain("features", "times_seconds")),
        (example.tracks.points, plain("tracks", "points")),
        (example.clusters.labels, plain("clusters", "labels")),
        (example.tdd.descriptors, plain("tdd", "descriptors")),
        (example.tdd.maps, plain("tdd", "maps")),
    ):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert list(open_dataset(STORED, "resnet18", trajectories=True)) == ["square"]


def test_what_a_video_lacks_is_empty_or_an_error_that_says_so(cache, tmp_path):
    example = open_dataset(STORED, "counts")["elsewhere"]
    assert (example.captions, example.split, example.path) == (["Nothing moves."], "test", None) and np.isnan(
        example.times
    ).all()
    bare = open_dataset(toy_cache(tmp_path, names=["looks"], captions=False))["000"]
    assert (bare.captions, bare.split) == ([], None)
    for ask in (
        lambda: example.tracks,
        lambda: open_dataset(cache, "looks")["000"].tdd,
        lambda: open_dataset(cache, "looks", trajectories=True),
    ):
        with pytest.raises(InputError, match=r"no trajectories.*--trajectories"):
            ask()
    copy = shutil.copytree(STORED, tmp_path / "copy")
    shutil.rmtree(copy / "artifacts/5197fbab909cea88")
    with pytest.raises(InputError, match='"square" has no trajectories'):
        _ = open_dataset(copy, "resnet18")["square"].tracks


def test_features_and_split_choose(cache):
    dataset = open_dataset(cache, "looks", split="test")
    assert list(dataset) == [each for each, split in toy_splits().items() if split == "test"]
    assert "000" not in dataset and dataset.get("000") is None and 0 not in dataset
    assert dataset["024"].captions[0] == truth("024")
    with pytest.raises(InputError, match="several features"):
        open_dataset(cache)
    with pytest.raises(InputError, match=r"have 4 and 3 rows\. Give rows="):
        open_dataset(cache, ["looks", "moves"])["000"]
    looks, moves = toy_features("000").values()
    joined = open_dataset(cache, ["looks", "moves"], rows=2)["000"].features
    np.testing.assert_array_equal(joined, np.hstack([looks[[0, 3]], moves[[0, 2]]]))


def test_drawn_splits_are_said_and_are_those_of_a_training(tmp_path, caplog):
    cache = toy_cache(tmp_path, dict.fromkeys(toy_splits(), ""), names=["looks"])
    held_out = list(open_dataset(cache, split="test"))
    assert "all three were drawn" in caplog.text
    small = {"model": {"width": 4}}
    assert held_out == list(
        train(cache, out=tmp_path / "run", epochs=1, config=small, meteor=False).predictions
    )


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_dataloaders_workers_read_it(cache, start):
    dataset = open_dataset(cache, "looks")
    dataset["000"]  # whatever this opens must not be shared with them
    options = {"num_workers": 1, "multiprocessing_context": start, "collate_fn": list}
    examples = [each for batch in DataLoader(dataset, 8, sampler=list(dataset), **options) for each in batch]
    assert [each.id for each in examples] == list(toy_splits())
    assert all(np.array_equal(each.features, toy_features(each.id)["looks"]) for each in examples)
