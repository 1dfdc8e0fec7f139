"""Weights files as users have them: renamed, wrapped, truncated, or of another network."""

import os

import numpy as np
import pytest
import torch
from safetensors.torch import save

from support.backbones import embed, load, pictures, saved
from support.networks import reference
from vidcap.artifacts.errors import InputError
from vidcap.artifacts.files import digest
from vidcap.extractors.backbones import loading
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.loading import check_backbone
from vidcap.extractors.backbones.settings import NetworkSettings


@pytest.fixture(scope="module")
def state():
    return reference("resnet18").state_dict()


def check(path, name="resnet18"):
    check_backbone(name, find_weights(name, path), NetworkSettings(device="cpu"))


def test_a_training_scripts_checkpoint_gives_the_same_features(state, tmp_path):
    wrapped = {"epoch": 3, "state_dict": {f"module.{key}": value.double() for key, value in state.items()}}
    torch.save(wrapped, tmp_path / "other")
    path, frames = (tmp_path / "other").rename(tmp_path / "misnamed.safetensors"), pictures(1)
    expected = embed(load("resnet18", saved("resnet18", state, tmp_path)), frames)
    assert np.array_equal(embed(load("resnet18", find_weights("resnet18", path)), frames), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html><html>Sign in</html>", "is a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x89HDF\r\n\x1a\n" + bytes(64), "neither a safetensors file nor a PyTorch checkpoint"),
        (save({"x": torch.ones(2)}), r"it has no tensor conv1\.weight \(its first is x\)"),
    ],
)
def test_a_file_of_something_else_is_named_for_what_it_is(content, message, tmp_path):
    (tmp_path / "w.pth").write_bytes(content)
    with pytest.raises(InputError, match=rf"w\.pth .*{message}.*huggingface\.co/timm/resnet18"):
        check(tmp_path / "w.pth")


@pytest.mark.parametrize("kind", ["safetensors", "zip", "legacy"])
def test_a_file_cut_anywhere_is_truncated(kind, state, tmp_path):
    path = tmp_path / "w"
    if kind == "safetensors":
        path.write_bytes(save(state))
    else:
        torch.save(state, path, _use_new_zipfile_serialization=kind == "zip")
    size = path.stat().st_size
    for kept in (size - 100, size // 2, 5000, 40):
        os.truncate(path, kept)
        with pytest.raises(InputError, match="truncated or damaged"):
            check(path)


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("zipped", [True, False])
def test_pickled_code_is_never_run(zipped, tmp_path):
    torch.save({"x": MakesFolder(tmp_path / "ran")}, tmp_path / "w", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match="holds pickled code"):
        check(tmp_path / "w")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layer1.2.conv1.weight": torch.ones(1)}, r"layer1\.2\.conv1\.weight, which resnet18 has no place"),
        ({"bn1.bias": torch.ones(65)}, r"bn1\.bias has shape \(65,\), not \(64,\)"),
        ({"bn1.bias": torch.full((64,), torch.nan)}, r"bn1\.bias holds NaN"),
    ],
)
def test_one_wrong_tensor_is_enough(change, message, state, tmp_path):
    with pytest.raises(InputError, match=message):
        check(saved("resnet18", state | change, tmp_path).path)


@pytest.mark.parametrize("name", ["resnet50", "vgg16", "c3d", "timm:test_resnet"])
def test_another_networks_file_is_refused(name, state, tmp_path):
    with pytest.raises(InputError, match=f"does not hold the weights of {name}"):
        check(saved(name, state, tmp_path).path, name)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such weights file"):
        check(tmp_path / "absent")
    with pytest.raises(InputError, match="is a folder"):
        check(tmp_path)


def test_what_is_remembered_of_a_file_is_forgotten_when_it_changes(state, tmp_path, monkeypatch):
    path = tmp_path / "w"
    path.write_bytes(save(state))
    check(path)
    with monkeypatch.context() as patch:
        patch.setattr(loading, "build", None)
        check(path)
    before = path.stat()
    path.write_bytes(save(state | {"bn1.bias": torch.full((64,), torch.inf)}))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert find_weights("resnet18", path).sha256 == digest(path.read_bytes())
    with pytest.raises(InputError, match="holds NaN or infinity"):
        check(path)
