import json
from pathlib import PurePosixPath

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.jobs import snapshot, vidcap_cache
from vidcap.artifacts import open_features
from vidcap.pipelines.upkeep.exporting import safe_names

RANDOM = np.random.default_rng(0)
ARRAYS = {
    name: RANDOM.normal(size=(rows, 6)).astype(np.float32)
    for name, rows in [("007", 1), ("-4wsu_5_15", 7), ("take.2", 40), ("café/x", 3)]
}


def save_folder(path, arrays, save=np.save, suffix=".npy"):
    for name, array in arrays.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        save(path / f"{name}{suffix}", array)
    return path


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def save_npz(path, arrays):
    np.savez(path, **arrays)
    return path


LAYOUTS = {
    "npy files": lambda at: [save_folder(at / "in", ARRAYS)],
    "npz files": lambda at: [save_folder(at / "in", ARRAYS, np.savez, ".npz")],
    "npz files with more": lambda at: [
        save_folder(at / "in", ARRAYS, lambda path, rows: np.savez(path, rgb=rows, fps=25), ".npz"),
        *("--key", "rgb"),
    ],
    "one npz": lambda at: [save_npz(at / "in.npz", ARRAYS)],
    "one hdf5": lambda at: [save_hdf5(at / "in.h5", ARRAYS)],
    "hdf5 groups": lambda at: [save_hdf5(at / "in.h5", {f"{k}/c3d": v for k, v in ARRAYS.items()})],
    "pooling axes": lambda at: [
        save_hdf5(at / "in.h5", {k: v[:, :, None, None].astype(">f8") for k, v in ARRAYS.items()})
    ],
    "two files": lambda at: [
        save_hdf5(at / "train.hdf5", dict(list(ARRAYS.items())[:2])),
        save_npz(at / "test.npz", dict(list(ARRAYS.items())[2:])),
    ],
}


def assert_holds(features, arrays):
    assert sorted(features) == sorted(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(features[name], array, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_features(tmp_path, layout):
    result = vidcap_cache("import", tmp_path / "cache", *LAYOUTS[layout](tmp_path), "--name", "mine")
    assert result.status == 0, result.err
    assert_holds(open_features(tmp_path / "cache", "mine"), ARRAYS)
    assert vidcap_cache("verify", tmp_path / "cache").status == 0
    about = json.loads(vidcap_cache("info", tmp_path / "cache", "--json").out)
    assert {name: video["status"] for name, video in about["videos"].items()} == dict.fromkeys(ARRAYS, "ok")


@pytest.mark.parametrize(
    ("array", "complaint"),
    [
        (np.full((2, 6), np.nan), "holds NaN"),
        (np.full((2, 6), 1e300), "too large"),
        (np.zeros((0, 6)), "is empty"),
        (np.zeros((2, 5)), "mixed widths"),
        (np.zeros((2, 6, 6)), "not (rows, width)"),
        (np.float32(1), "not (rows, width)"),
        (np.array(["a"]), "not real numbers"),
        (np.array([{}]), "pickled"),
    ],
)
def test_a_bad_array_is_named_and_nothing_is_imported(tmp_path, array, complaint):
    source = save_folder(tmp_path / "in", ARRAYS | {"culprit": array})
    result = vidcap_cache("import", tmp_path / "cache", source, "--name", "mine")
    assert result.status == 2 and complaint in result.err and "culprit" in result.err
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("layout", ["one npz", "one hdf5"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_a_file_cut_short_is_refused(tmp_path, layout, share):
    [path] = LAYOUTS[layout](tmp_path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    result = vidcap_cache("import", tmp_path / "cache", path, "--name", "mine")
    assert result.status == 2 and path.name in result.err


@pytest.fixture
def cache(tmp_path):
    vidcap_cache("import", tmp_path / "cache", save_npz(tmp_path / "first.npz", ARRAYS), "--name", "mine")
    return tmp_path / "cache"


def test_a_second_import_replaces_what_it_names(tmp_path, cache):
    more = {"007": np.ones((2, 6), np.float32), "new": np.zeros((1, 6), np.float32)}
    result = vidcap_cache("import", cache, save_npz(tmp_path / "more.npz", more), "--name", "mine")
    assert "1 new, 1 changed (007)" in result.out
    wider = save_npz(tmp_path / "wider.npz", {"x": np.ones((2, 7))})
    assert "mixed widths" in vidcap_cache("import", cache, wider, "--name", "mine").err
    assert_holds(open_features(cache, "mine"), ARRAYS | more)


def test_imported_ids_join_the_extracted_videos(job):
    job.add("cats/one", "two")
    job.extract()
    arrays = {"one": ARRAYS["007"], "two.mp4": ARRAYS["take.2"]}
    vidcap_cache("import", job.cache, save_npz(job.folder / "in.npz", arrays), "--name", "audio")
    assert list(open_features(job.cache, "audio")) == ["cats/one", "two"]


@pytest.mark.parametrize("to", ["out", "out.h5"])
def test_an_export_holds_the_arrays_by_id(tmp_path, cache, to):
    for _ in range(2):
        assert vidcap_cache("export", cache, "--features", "mine", "--to", tmp_path / to).status == 0
    if to == "out":
        assert_holds({name: np.load(tmp_path / to / f"{name}.npy") for name in ARRAYS}, ARRAYS)
    else:
        with h5py.File(tmp_path / to) as file:
            assert_holds({name: file[name][()] for name in ARRAYS}, ARRAYS)


@pytest.mark.parametrize("layout", ["npy files", "one hdf5"])
def test_an_export_never_overwrites_the_users_own_features(tmp_path, cache, layout):
    [theirs] = LAYOUTS[layout](tmp_path)
    files = snapshot(tmp_path)
    assert vidcap_cache("export", cache, "--to", theirs).status == 2
    assert snapshot(tmp_path) == files


@given(st.sets(st.text("ab./\\\0", min_size=1, max_size=6), max_size=8), st.sampled_from(["", ".npy"]))
def test_exported_names_stay_inside_and_apart(ids, suffix):
    paths = [PurePosixPath(name + suffix) for name in safe_names(ids, suffix).values()]
    assert len(set(paths)) == len(ids)
    for path in paths:
        assert not path.is_absolute() and ".." not in path.parts and "\0" not in str(path)
        assert not set(path.parents) & set(paths)
