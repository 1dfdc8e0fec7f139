"""Loading a backbone from tensors, pictures to show it, and ways to compare what comes out."""

import functools

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from vidcap.artifacts.errors import InputError
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.loading import load_backbone
from vidcap.extractors.backbones.settings import NetworkSettings


def saved(name, state, folder):
    path = folder / "weights.safetensors"
    path.unlink(missing_ok=True)  # an earlier network may still have it mapped
    save_file({key: tensor.contiguous() for key, tensor in state.items()}, path)
    return find_weights(name, path)


def load(name, weights, precision="fp32", *, device="cpu", batch_size=None, calibration=None):
    settings = NetworkSettings(precision=precision, batch_size=batch_size)
    return load_backbone(name, weights, settings, device=device, threads=1, calibration=calibration)


@functools.cache
def published(name):
    try:
        return find_weights(name)
    except InputError as error:
        if "cannot fetch" not in str(error):
            raise
        pytest.skip(str(error))


def pictures(count, height=240, width=320, seed=0):
    """Coloured detail at every scale, as photographs have."""
    random = np.random.default_rng(seed)

    def layer(cells):
        coarse = Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8))
        return np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC), np.float32) - 128

    sums = [sum(layer(cells) * cells**-0.3 for cells in (3, 9, 27, 81)) for _ in range(count)]
    return [(128 + each).clip(0, 255).astype(np.uint8) for each in sums]


def embed(backbone, frames):
    """A row for each frame; or, from a clip backbone, one for them all."""
    prepared = [backbone.prepare(frame) for frame in frames]
    return backbone.embed([prepared] if backbone.spec.kind == "clip" else [[each] for each in prepared])


def normalised(images, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)):
    """uint8 (count, height, width, 3) to float (count, 3, height, width)."""
    scaled = torch.from_numpy(np.stack(images)) / 255
    return ((scaled - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2).contiguous()


def error(ours, theirs):
    """The largest difference, as a share of the largest value. Seeded networks pass any test of cosines."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


def cosines(ours, theirs):
    return torch.cosine_similarity(torch.as_tensor(ours).double(), torch.as_tensor(theirs).double()).numpy()
