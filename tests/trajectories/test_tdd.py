import numpy as np
import pytest

from support.tracks import plain_descriptors, random_tracks, run_stage
from vidcap.artifacts import VideoError
from vidcap.trajectories.clustering import find_clusters
from vidcap.trajectories.settings import ClusterSettings, TddSettings
from vidcap.trajectories.tdd import TddStage

TRACKS = random_tracks(0, 300, frames=43)
MAPS = np.random.default_rng(0).random((43, 5, 7, 6), np.float32)
MAPS[..., 0] = 0  # a dead channel


@pytest.fixture(scope="module")
def clusters():
    found = find_clusters(TRACKS, ClusterSettings(tracks_per_cluster=40))
    assert found.labels.min() == -1 and found.labels.max() >= 3
    return found


def pool(clusters, maps, **settings):
    """The frames stand for their own maps."""
    return run_stage(TddStage(TRACKS, clusters, np.stack, TddSettings(**settings)), maps)


@pytest.mark.parametrize(
    "normalisation, axes", [("none", None), ("spatiotemporal", (0, 1, 2)), ("channel", 3)]
)
def test_descriptors_equal_equation_1(clusters, normalisation, axes):
    maps = MAPS if axes is None else MAPS / np.maximum(MAPS.max(axis=axes, keepdims=True), 1e-9)
    found = pool(clusters, MAPS, frame_step=1, normalisation=normalisation)
    np.testing.assert_allclose(found.descriptors, plain_descriptors(TRACKS, clusters.labels, maps), atol=1e-5)
    np.testing.assert_allclose(found.maps, maps[(found.map_times * 42).round().astype(int)], atol=1e-3)


def test_frames_between_maps_get_a_blend(clusters):
    blended = np.apply_along_axis(lambda known: np.interp(range(43), range(0, 43, 6), known), 0, MAPS[::6])
    expected = plain_descriptors(TRACKS, clusters.labels, blended)
    np.testing.assert_allclose(pool(clusters, MAPS).descriptors, expected, atol=1e-5)


def test_stored_maps_are_few_and_span_the_video(clusters):
    found = pool(clusters, MAPS, frame_step=1)
    assert found.maps.shape == (16, 5, 7, 6) and found.maps.dtype == np.float16
    assert found.map_times[[0, -1]].tolist() == [0, 1] and np.ptp(np.diff(found.map_times)) < 1.01 / 42


def test_boxes_are_shares_of_the_video_after_the_whole_one(clusters):
    boxes = pool(clusters, MAPS).boxes
    assert boxes[0].tolist() == [0, 0, 0, 1, 1, 1]
    np.testing.assert_allclose(boxes[1:] * ([120, 90, 42] * 2), clusters.boxes, atol=1e-4)


def test_values_beyond_float16_stay_finite(clusters):
    assert np.isfinite(pool(clusters, MAPS * 1e6).maps).all()


@pytest.mark.parametrize("maps, cause", [(MAPS * np.nan, "NaN"), (MAPS[:30], "43 frames")])
def test_unsound_maps_fail_the_video(clusters, maps, cause):
    with pytest.raises(VideoError, match=cause):
        pool(clusters, maps)
