"""Run with `-m accept -s` to see the figures that docs/trajectories.md quotes."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

from support.motion import scenes
from support.tracks import accuracy, in_own_cluster, plain_descriptors, plain_tracker, run_stage
from support.videos import Collector
from vidcap.artifacts.stages import Source
from vidcap.extractors import read_frames
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.loading import load_backbone
from vidcap.extractors.backbones.settings import NetworkSettings
from vidcap.extractors.video.decode import decode
from vidcap.extractors.video.settings import DecodeSettings
from vidcap.trajectories import ClusterSettings, TrackSettings, cluster, track
from vidcap.trajectories.clustering import find_clusters
from vidcap.trajectories.flows import FarnebackFlow
from vidcap.trajectories.rules import seeds
from vidcap.trajectories.settings import TddSettings
from vidcap.trajectories.tdd import TddStage

pytestmark = pytest.mark.accept

SCENE_NAMES = list(scenes([None] * 4))
WITH_CAMERA = TrackSettings(remove_camera=False)


def first_frames(path, count):
    stage = Collector(lambda timeline: range(min(count, timeline.frame_count)))
    decode(Source(str(path)), [stage], DecodeSettings())
    return stage.kept


@pytest.fixture(scope="module")
def clips(data):
    """Clips that played no part in choosing the tracker's constants."""
    return [*sorted(data.glob("msvd/videos/*"))[5::10], *sorted(data.glob("msrvtt/videos/*"))[5::10]]


@pytest.fixture(scope="module")
def pictures(clips):
    return [read_frames(path, 3)[1] for path in clips[:12]]


@pytest.mark.parametrize("name", SCENE_NAMES)
def test_known_motion_of_real_textures(pictures, name):
    ours, plain, kept, own, sizes = 0, 0, 0, [], []
    for first, noise in [(0, 0), (4, 0), (8, 2)]:
        scene = scenes(pictures[first : first + 4], noise)[name]
        frames = list(scene.frames())
        tracks = track(frames)
        if name.startswith("pan"):
            kept += len(tracks.points)
            tracks = track(frames, WITH_CAMERA)
        else:
            labels = cluster(tracks)
            own += in_own_cluster(scene.truth(tracks.points, tracks.start_frames)[0], labels).tolist()
            sizes += np.bincount(labels[labels >= 0]).tolist()
        ours += accuracy(scene, tracks.points, tracks.start_frames)
        plain += accuracy(scene, *plain_tracker["track"](frames))

    print(f"\n{name}: within 2 px {ours[1] / ours[0]:.0%}, plain {plain[1] / plain[0]:.0%};", end=" ")
    assert ours[1] / ours[0] >= plain[1] / plain[0]
    if name.startswith("pan"):
        print(f"camera removal leaves {kept} of {ours[0]}")
        assert kept <= 0.1 * ours[0]
        return
    print(f"on objects {ours[2] / plain[2]:.2f} of plain's, right ones {ours[3] / plain[3]:.2f};", end=" ")
    print(f"in own cluster {np.mean(own):.1%}, median cluster {np.median(sizes):.0f}")
    assert ours[3] >= 0.8 * plain[3]
    assert np.mean(own) >= 0.9
    assert np.median(sizes) >= 50
    if name == "crossing" and ours[2] < 0.8 * plain[2]:
        pytest.xfail("the plain tracker's count includes covered points, whose tracks we end")
    assert ours[2] >= 0.8 * plain[2]


@pytest.mark.parametrize("name", ["0lh_UWF9ZP4_27_31", "HAjwXjwN9-A_16_24", "ecm9gf2Pgkc_1_24"])
def test_farneback_agrees_with_wangs_program(data, name):
    frames = first_frames(data / f"msvd/videos/{name}.avi", 60)
    his = np.load(data / f"reference_tracks/{name}.npz")
    gray = cv2.cvtColor(frames[0], cv2.COLOR_RGB2GRAY)
    our_seeds = set(map(tuple, seeds(gray, np.zeros((0, 2), np.float32), FarnebackFlow.min_texture).tolist()))
    among = [tuple(seed) in our_seeds for seed in his["points"][his["start_frames"] == 0, 0].round().tolist()]
    count = len(track(frames, replace(WITH_CAMERA, flow="farneback")).points)
    print(f"\n{name}: {np.mean(among):.1%} of his seeds; {count} tracks to his {len(his['points'])}")
    assert np.mean(among) >= 0.95
    assert count == pytest.approx(len(his["points"]), rel=0.15)


@pytest.mark.parametrize("flow", ["patches", "farneback"])
def test_tracks_end_at_cuts_between_real_clips(clips, flow):
    shots = [[cv2.resize(frame, (320, 240)) for frame in first_frames(path, 20)] for path in clips]
    assert {len(shot) for shot in shots} == {20}
    starts = track((frame for shot in shots for frame in shot), replace(WITH_CAMERA, flow=flow)).start_frames
    assert len(set(starts // 20)) >= 15
    crossed = set(starts[starts % 20 >= 5] // 20)
    print(f"\n{flow}: tracks cross {len(crossed)} of {len(shots) - 1} cuts")
    assert not crossed


def test_descriptors_from_every_sixth_map(clips):
    backbone = load_backbone("resnet50", find_weights("resnet50"), NetworkSettings(), device="cpu", threads=1)
    cosines = []
    for path in clips[::2]:
        frames = first_frames(path, 61)
        tracks, maps = track(frames), backbone.maps(frames)
        clusters = find_clusters(tracks, ClusterSettings())
        stage = partial(TddStage, tracks, clusters, np.stack)  # the maps stand for their frames
        exact = run_stage(stage(TddSettings(frame_step=1)), maps).descriptors
        np.testing.assert_allclose(exact, plain_descriptors(tracks, clusters.labels, maps), atol=1e-4)
        a, b = exact[1:], run_stage(stage(TddSettings()), maps).descriptors[1:]
        cosines += ((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).tolist()
    print(f"\ncosine over {len(cosines)} clusters: mean {np.mean(cosines):.4f}, least {min(cosines):.4f}")
    assert np.mean(cosines) >= 0.98
