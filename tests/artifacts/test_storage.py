import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidcap.artifacts import CacheError, InputError, open_features
from vidcap.artifacts.cache import MARKER, Cache
from vidcap.artifacts.files import atomic_file
from vidcap.artifacts.hdf5 import read_record, write_record
from vidcap.artifacts.manifests import Manifest, Outcome
from vidcap.artifacts.records import FrameFeatures, Tracks
from vidcap.artifacts.variants import Variant


def tracks(count):
    points = np.random.default_rng(count).random((count, 16, 2), np.float32)
    return Tracks(points, np.arange(count, dtype=np.int32), 30, 64, 48, 0.5)


@pytest.mark.parametrize("count", [0, 1, 2500])
def test_a_record_comes_back_as_it_went(tmp_path, count):
    write_record(tmp_path / "x.h5", tracks(count), {})
    np.testing.assert_equal(
        dataclasses.asdict(read_record(tmp_path / "x.h5", Tracks)), dataclasses.asdict(tracks(count))
    )


@given(st.data())
def test_any_changed_bit_is_noticed(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("bits") / "x.h5"
    write_record(path, tracks(3), {})
    stored = bytearray(path.read_bytes())
    stored[data.draw(st.integers(0, len(stored) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(stored)
    with pytest.raises(CacheError, match="is damaged"):
        read_record(path, Tracks)


def test_the_first_writer_wins_and_a_failed_one_leaves_nothing(tmp_path):
    write_record(tmp_path / "x.h5", tracks(1), {})
    write_record(tmp_path / "x.h5", tracks(2), {})
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "x.h5") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.iterdir()] == ["x.h5"]
    assert len(read_record(tmp_path / "x.h5", Tracks).points) == 1


def test_manifests_merge_in_order_even_if_a_clock_is_behind(tmp_path, monkeypatch):
    cache = Cache(tmp_path)
    Manifest(cache).record("outcomes", {"x": Outcome("failed"), "y": Outcome("ok"), "z": Outcome("ok")})
    monkeypatch.setattr("time.time_ns", lambda: 5)
    Manifest(cache).record("outcomes", {"x": Outcome("ok"), "z": None})
    # As a kill left it in the first release, which appended.
    (cache.manifests / "0-a.jsonl").write_text('[99999999999999999999, "outcomes", "y", {"sta')
    assert Manifest(cache).outcomes == {"x": Outcome("ok"), "y": Outcome("ok")}


def test_a_cache_of_a_later_release_or_none_at_all(tmp_path):
    with pytest.raises(InputError, match="no cache"):
        open_features(tmp_path, "x")
    (tmp_path / MARKER).write_text('{"format": 2}')
    with pytest.raises(CacheError, match="has format 2"):
        open_features(tmp_path, "x")


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_features_work_in_a_data_loaders_workers(tmp_path, start):
    from torch.utils.data import DataLoader

    cache, variant = Cache(tmp_path), Variant("imported", "mine", {"width": 3})
    cache.create()
    cache.add_variant(variant)
    for number in range(4):
        record = FrameFeatures(np.full((2, 3), number, np.float32), np.arange(2), np.arange(2.0))
        cache.store(variant, f"{number:032x}", record, {})
        Manifest(cache).record("imports", {f"{variant.key}/v{number}": {"content": f"{number:032x}"}})
    features = open_features(tmp_path, "mine")
    assert features["v1"][0, 0] == 1 and features.times("v1").tolist() == [0, 1] and "v9" not in features
    loader = DataLoader(features, 2, sampler=list(features), num_workers=1, multiprocessing_context=start)
    assert [batch[:, 0, 0].tolist() for batch in loader] == [[0, 1], [2, 3]]
