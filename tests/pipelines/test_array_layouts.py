"""Features that were made elsewhere, as their tools save them; and exports that never mix."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from support.jobs import vidcap_cache
from support.toy_corpus import toy_cache, toy_splits
from vidcap.artifacts import open_features

IDS = [f"video{number}" for number in range(12)]


def imported(*arguments):
    result = vidcap_cache("import", "cache", *arguments, "--name", "f")
    result.features = result.status == 0 and open_features("cache", "f")
    return result


@pytest.mark.parametrize("file", ["with_ids.npz", "pooled.npy", "stacked.h5"])
def test_a_stack_is_cut_by_its_ids(case, file):
    case("feat-stacked")
    Path("ids.txt").write_text("\r\n".join(IDS) + "\r\n")
    with h5py.File("stacked.h5") as hdf5:
        stacks = {
            "with": np.load("with_ids.npz")["features"],
            "pool": np.load("pooled.npy"),
            "stac": hdf5["feats"][:],
        }
    features = imported(file, *["--ids", "ids.txt"] * (file != "with_ids.npz")).features
    for id_, expected in zip(IDS, stacks[file[:4]], strict=True):
        np.testing.assert_array_equal(features[id_], expected.reshape(-1, 8))
    Path("ids.txt").write_text("\n".join(IDS[1:]))
    assert "11 ids" in imported(file, "--ids", "ids.txt").err


@pytest.mark.parametrize("file", ["pooled.npy", "stacked.h5"])
def test_a_stack_without_ids_names_the_option(case, file):
    case("feat-stacked")
    assert "--ids" in imported(file).err


def test_video_features_files_with_their_times(case):
    case("feat-video-features-suffix")
    assert "--key" in imported("out").err
    result = imported("out", "--key", "rgb")
    assert set(result.features) == set(IDS) and "*_flow" in result.err
    np.testing.assert_array_equal(result.features["video3"], np.load("out/video3_rgb.npy"))
    np.testing.assert_allclose(
        1000 * result.features.times("video3"), np.load("out/video3_timestamps_ms.npy")
    )


def test_matlab_writes_columns_first(case):
    case("feat-mat73-transposed")
    features = imported("video0.mat", "video1.mat", "--key", "frames").features
    with h5py.File("video1.mat") as hdf5:
        assert features["video1"].shape == (5, 64) and features["video1"][2, 7] == hdf5["frames"][7, 2]


@pytest.mark.parametrize("source", ["all.pt", "all.safetensors", "pt"])
def test_torch_and_safetensors(case, source):
    case("feat-pt-pkl-mat")
    load = load_file if source == "all.safetensors" else torch.load
    expected = load("pt/video0.pt" if source == "pt" else source)
    features = imported(source).features
    np.testing.assert_array_equal(features["video0"], expected if source == "pt" else expected["video0"])


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_no_code_in_a_pt_file_is_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save({"a": Touches()}, "a.pt")
    assert "never loaded" in imported("a.pt").err and not Path("ran").exists()


def test_padding_and_blank_videos_are_named(case):
    case("feat-zero-padded")
    with h5py.File("padded.h5") as hdf5:
        blank = [id_ for id_ in hdf5 if not hdf5[id_][:].any()]
    said = imported("padded.h5").err
    assert "as padding does: video" in said and f"are all zeros: {blank[0]}" in said


def test_a_file_that_expands_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with h5py.File("a.h5", "w") as hdf5:
        hdf5.create_dataset("v", (2_000_000, 2048), "f2", chunks=(100, 2048))
    assert "would expand to 8,192 MB" in imported("a.h5").err


def test_an_export_never_mixes_with_an_older_one(tmp_path):
    cache, out = toy_cache(tmp_path, toy_splits(3, 0, 0), names=["looks"]), tmp_path / "out"
    assert (
        vidcap_cache("export", cache, "--to", out).status
        == vidcap_cache("export", cache, "--to", out).status
        == 0
    )
    vidcap_cache("remove", cache, "--videos", "000", "--yes")
    result = vidcap_cache("export", cache, "--to", out)
    assert result.status == 2 and "000.npy" in result.err and len(list(out.glob("*.npy"))) == 3
    assert vidcap_cache("export", cache, "--to", tmp_path / "out.parquet").status == 2
