"""A cache as format 1 wrote it, of one generated clip. Never make it again: users have caches like it."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.jobs import vidcap_cache
from vidcap.artifacts import open_features
from vidcap.pipelines import extract
from vidcap.pipelines.dataset.corpus import open_corpus
from vidcap.trajectories import TrackSettings

STORED = Path(__file__).parent / "format_1"


@pytest.fixture
def job(job):
    shutil.copytree(STORED, job.folder, dirs_exist_ok=True)
    return job


def plain(name):
    """The one video's dataset of this name, without our reader."""
    for path in STORED.rglob("*.h5"):
        with h5py.File(path) as file:
            if name in file and '"imported"' not in file.attrs["provenance"]:
                return file[name][()]
    raise KeyError(name)


def test_it_opens_whole(job):
    assert vidcap_cache("verify", job.cache).out == "Checked 6 artifacts: all is sound.\n"
    assert job.statuses() == {"square": "ok", "elsewhere": "ok", "empty": "failed"}
    assert "2 videos: 1 computed" in vidcap_cache("info", job.cache).out
    assert open_features(job.cache, "counts")["elsewhere"].tolist() == [[0, 1, 2], [3, 4, 5]]
    corpus = open_corpus(job.cache, "resnet18", trajectories=True, transitions=True)
    assert (corpus.captions, corpus.splits) == (
        {"square": ["A square slides to the right."]},
        {"square": "train"},
    )
    assert len(corpus.transitions["a", "square", "slides", "to", "the", "right"]) == 12
    video = corpus.inputs.video("square")
    for record in (*video.features, video.tracks, video.clusters, video.candidates):
        for name, value in vars(record).items():
            if isinstance(value, np.ndarray) and name != "boxes":  # two kinds have boxes
                assert value.size
                np.testing.assert_array_equal(value, plain(name), strict=True)
    assert video.candidates.boxes.shape == (len(video.clusters.boxes) + 1, 6)


def test_the_same_settings_give_the_same_keys(job, monkeypatch):
    """Fails when a change would make users compute everything again, which is right only for new results."""
    settings = {
        "features": "resnet18",
        "frames": 2,
        "precision": "fp32",
        "config": job.folder / "settings.toml",
    }
    summary = extract(job.videos / "square.mp4", job.cache, **settings)
    assert (summary.computed, summary.reused) == (0, 1)
    monkeypatch.setattr(TrackSettings, "VERSION", 1)  # version 2 corrects the camera's removal
    summary = extract(job.videos / "square.mp4", job.cache, trajectories=True, **settings)
    assert (summary.computed, summary.reused) == (0, 1)
