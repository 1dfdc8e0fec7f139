from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from support.tracks import in_own_cluster, plain_affinities, plain_clusters, random_tracks
from vidcap.artifacts import InputError
from vidcap.artifacts.records import Tracks
from vidcap.trajectories import ClusterSettings, cluster, clustering
from vidcap.trajectories.clustering import find_clusters


def as_sets(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in range(labels.max() + 1)}


def two_lanes(frames):
    """Neighbouring lanes of tracks that go opposite ways, and each track's lane from 1."""
    rng = np.random.default_rng(0)
    starts = rng.integers(frames, size=40 * frames).astype(np.int32)
    lanes = rng.integers(2, size=len(starts))
    points = rng.uniform(0, 30, (len(starts), 1, 2)) + rng.normal(0, 0.1, (len(starts), 16, 2))
    points[..., 0] += 50 + np.outer(lanes * 2 - 1, np.arange(16) * 2)
    points[..., 1] += 30 * lanes[:, None]
    return Tracks(points.astype(np.float32), starts, frames + 15, 160, 120, 1.0), lanes + 1


@pytest.mark.parametrize("seed", range(8))
def test_sparse_equals_dense(seed):
    tracks = random_tracks(seed, 150, frames=(20, 45)[seed % 2], size=(70, 50) if seed < 6 else (200, 90))
    settings = ClusterSettings(neighbours=(4, 30)[seed // 2 % 2], tracks_per_cluster=15, min_tracks=1)
    expected = plain_clusters(plain_affinities(tracks, settings), 15)
    assert 5 < len(expected) < 100
    assert as_sets(cluster(tracks, settings)) == expected


def test_thresholds_are_in_tracking_pixels():
    tracks = random_tracks(0, 600)
    doubled = replace(tracks, points=tracks.points * 2, scale=0.5)
    assert cluster(tracks).max() > 0
    np.testing.assert_array_equal(cluster(doubled), cluster(tracks))


def test_the_order_of_tracks_does_not_matter():
    tracks, order = random_tracks(1, 600), np.random.default_rng(0).permutation(600)
    shuffled = SimpleNamespace(points=tracks.points[order].tolist(), start_frames=tracks.start_frames[order])
    assert as_sets(cluster(shuffled)) == as_sets(cluster(tracks)[order])


def test_boxes_enclose_their_clusters_exactly_and_the_largest_comes_first():
    tracks = random_tracks(2, 900)
    clusters = find_clusters(tracks, ClusterSettings())
    sizes = np.bincount(clusters.labels[clusters.labels >= 0])
    assert len(sizes) == len(clusters.boxes) > 1 and (np.diff(sizes) <= 0).all() and sizes[-1] >= 20
    for label, box in enumerate(clusters.boxes):
        points, starts = (
            tracks.points[clusters.labels == label],
            tracks.start_frames[clusters.labels == label],
        )
        assert box.tolist() == [*points.min((0, 1)), starts.min(), *points.max((0, 1)), starts.max() + 15]


@pytest.mark.parametrize("window", [150, 1000, 16_000])
def test_windows_of_time_leave_no_seams(window, monkeypatch):
    monkeypatch.setattr(clustering, "WINDOW_TRACKS", window)
    tracks, lanes = two_lanes(100)
    labels = cluster(tracks, ClusterSettings(tracks_per_cluster=10_000))
    assert labels.max() == 1 and in_own_cluster(lanes, labels).all()
    assert 18 <= cluster(tracks).max() + 1 <= 22


def test_at_the_limit_clusters_grow_and_tracks_keep_a_label():
    tracks, lanes = two_lanes(100)
    labels = cluster(tracks, ClusterSettings(max_clusters=6))
    assert labels.max() == 5 and in_own_cluster(lanes, labels).all()


@pytest.mark.parametrize("count, label", [(0, -1), (1, -1), (19, -1), (20, 0), (250, 0)])
def test_identical_tracks(count, label):
    tracks = SimpleNamespace(points=np.ones((count, 16, 2)), start_frames=np.zeros(count, int))
    assert cluster(tracks).tolist() == [label] * count


@pytest.mark.parametrize("points", [np.zeros((3, 15, 2)), np.full((3, 16, 2), np.nan), np.zeros((2, 16, 2))])
def test_malformed_tracks_are_refused(points):
    with pytest.raises(InputError, match="tracks"):
        cluster(SimpleNamespace(points=points, start_frames=np.zeros(3, int)))
