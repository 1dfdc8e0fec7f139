import cv2
import numpy as np
import pytest

from support.motion import Layer, Scene, generated_texture
from support.tracks import run_stage
from vidcap.artifacts.hdf5 import read_record, write_record
from vidcap.trajectories import track
from vidcap.trajectories.clustering import find_clusters
from vidcap.trajectories.settings import ClusterSettings, TddSettings, TrackSettings
from vidcap.trajectories.tdd import TddStage

LAYERS = [Layer(generated_texture(0)), Layer(generated_texture(1), (30, 40), (2, 1), radius=22)]


def moving(size=(128, 96), length=20):
    return list(Scene(LAYERS, length, size).frames())


# Each with whether it holds a cluster.
CLIPS = {
    "still": (lambda: moving(length=1) * 20, False),
    "one frame": (lambda: moving(length=1), False),
    "15 frames": (lambda: moving(length=15), False),
    "16 frames": (lambda: moving(length=16), True),
    "black": (lambda: np.zeros((20, 96, 128, 3), np.uint8), False),
    "black, then a picture": (lambda: [np.zeros((96, 128, 3), np.uint8)] * 3 + moving(), True),
    "noise": (lambda: np.random.default_rng(0).integers(0, 256, (20, 96, 128, 3), np.uint8), False),
    "size change": (lambda: moving()[:9] + [cv2.resize(frame, (256, 192)) for frame in moving()[9:]], True),
    "shape change": (lambda: moving() + moving((50, 90), 5), True),
    "portrait": (lambda: moving((97, 171)), True),
    "one pixel": (lambda: moving((1, 1)), False),
    "one cell": (lambda: moving((5, 5)), False),
    "strip": (lambda: moving((200, 6)), False),
}


def small_maps(frames):
    return np.stack([cv2.resize(frame, (7, 7), interpolation=cv2.INTER_AREA) for frame in frames])


@pytest.mark.parametrize("flow", ["patches", "farneback"])
@pytest.mark.parametrize("name", CLIPS)
def test_every_clip_gives_valid_artifacts(name, flow, tmp_path):
    make, has_cluster = CLIPS[name]
    frames = make()
    tracks = track(frames, TrackSettings(flow))
    clusters = find_clusters(tracks, ClusterSettings())
    candidates = run_stage(TddStage(tracks, clusters, small_maps, TddSettings()), frames)

    assert tracks.points.shape == (len(tracks.start_frames), 16, 2)
    assert ((tracks.points >= 0) & (tracks.points < frames[0].shape[1::-1])).all()
    assert (len(clusters.boxes) > 0) == has_cluster
    assert candidates.descriptors.shape == (len(clusters.boxes) + 1, 3)
    assert candidates.boxes[0].tolist() == [0, 0, 0, 1, 1, 1]
    for number, record in enumerate([tracks, clusters, candidates]):
        write_record(tmp_path / f"{number}.h5", record, {})
        for field, value in vars(read_record(tmp_path / f"{number}.h5", type(record))).items():
            assert np.isfinite(value).all()
            np.testing.assert_array_equal(value, getattr(record, field))


def test_no_frames_give_no_tracks():
    assert track([]).points.shape == (0, 16, 2)
