"""A set with more training videos than the statistics need. Here that is a dozen, not two thousand."""

import json
import zlib

import numpy as np
import pytest
import torch

from support.jobs import vidcap_cache
from support.toy_corpus import small, toy_cache, toy_features, toy_splits
from vidcap.artifacts import CacheError
from vidcap.artifacts.files import digest
from vidcap.captioners.settings import TrainSettings
from vidcap.parsing.tokenizers import WordTokenizer
from vidcap.pipelines import train
from vidcap.pipelines.dataset.corpus import open_corpus
from vidcap.pipelines.training import data, videos

SPLITS = toy_splits(12, 3, 3)
SAMPLE, NOT_SAMPLED = ["000", "004", "008"], "005"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(videos, "_SAMPLED_VIDEOS", len(SAMPLE))
    monkeypatch.setattr(videos, "_FIRST_VIDEOS", 2)
    return toy_cache(tmp_path, SPLITS, names=["looks"])


def opened(cache, **settings):
    corpus = open_corpus(cache, None)
    return data.TrainingData(corpus, WordTokenizer, TrainSettings(**settings), torch.device("cpu"))


def looks(ids):
    return np.stack([toy_features(each)["looks"] for each in ids])


def test_only_the_sample_and_the_scored_videos_are_read_before_the_first_step(cache):
    found = opened(cache, rows=4)
    assert sorted(found.videos.loader.lengths) == SAMPLE + [
        each for each in SPLITS if SPLITS[each] != "train"
    ]
    np.testing.assert_allclose(found.videos.standardizer.mean, looks(SAMPLE).mean((0, 1)), rtol=1e-5)


def test_the_fingerprint_holds_the_checksum_of_every_video_end_to_end(cache):
    found = opened(cache, rows=4, memory_megabytes=0)
    ids = {name: [each for each in SPLITS if SPLITS[each] == name] for name in ("train", "val", "test")}
    captions = [[(each, found.corpus.captions[each]) for each in split] for split in ids.values()]
    checksum = zlib.crc32(looks(ids["test"] + ids["val"] + ids["train"]).tobytes())
    assert found.fingerprint == digest(json.dumps([captions, [None, None], checksum]).encode())[:32]


def test_one_video_of_another_length_decides_the_rows_though_it_is_not_sampled(cache, tmp_path):
    assert opened(cache).sizes.rows == 4
    np.savez(tmp_path / "shorter.npz", **{NOT_SAMPLED: toy_features(NOT_SAMPLED)["looks"][:3]})
    assert vidcap_cache("import", cache, tmp_path / "shorter.npz", "--name", "looks").status == 0
    assert opened(cache).sizes.rows == 25


def test_a_damaged_video_that_is_not_sampled_stops_the_first_epoch(cache, tmp_path):
    (path,) = open_corpus(cache, None).inputs.paths(NOT_SAMPLED)
    path.write_bytes(b"not HDF5")
    with pytest.raises(CacheError, match="vidcap-cache verify"):
        train(cache, out=tmp_path / "run", config=small(train={"rows": 4}), meteor=False)
