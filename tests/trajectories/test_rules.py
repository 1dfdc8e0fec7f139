import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.motion import generated_texture
from support.tracks import plain_tracker
from vidcap.trajectories.camera import camera_motion
from vidcap.trajectories.patches import MARGIN, compare_patches
from vidcap.trajectories.rules import is_plausible, seeds
from vidcap.trajectories.texture import smaller_eigenvalues

GRAY = generated_texture(0)[..., 0]
GRID = np.ascontiguousarray(np.mgrid[2:320:5, 2:240:5].reshape(2, -1).T, np.float32)


def camera_of(points, motion):
    return camera_motion(points, motion, np.ones(len(points), bool), 320, 240)


@given(st.integers(1, 50), st.integers(1, 50))
def test_eigenvalues_equal_opencvs(height, width):
    gray = GRAY[:height, :width].copy()
    expected = cv2.cornerMinEigenVal(gray, 3, ksize=3)
    np.testing.assert_allclose(smaller_eigenvalues(gray) / (2 * (12 * 255) ** 2), expected, atol=1e-7)


@pytest.mark.parametrize("size", [(120, 160), (123, 99)])
def test_seeds_equal_the_plain_trackers(size):
    gray = GRAY[: size[0], : size[1]].copy()
    gray[:, :40] //= 24
    taken = np.random.default_rng(0).uniform(0, size[::-1], (300, 2)).astype(np.float32)
    np.testing.assert_array_equal(seeds(gray, taken, 0.001), plain_tracker["seeds"](gray, taken))


def test_pruning_equals_the_plain_trackers():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(3000, 16, 2)) * 10 ** rng.uniform(-1.5, 1.7, (3000, 1, 1))
    steps[::3, 7] += rng.uniform(-30, 30, (1000, 2))
    paths = steps.cumsum(axis=1).astype(np.float32)
    kept = is_plausible(paths, 50)
    assert 0.2 < kept.mean() < 0.8
    np.testing.assert_array_equal(kept, plain_tracker["is_valid"](paths))


def test_compiled_patches_equal_opencvs():
    rng = np.random.default_rng(0)
    before, after = GRAY[:80, :80].astype(np.float32), GRAY[1:81, :80].astype(np.float32)
    points, motion = (rng.uniform(*ends, (50, 2)).astype(np.float32) for ends in ((0, 63), (-2, 2)))
    weights = np.exp(-((np.indices((8, 8)) - 3.5) ** 2).sum(axis=0) / (2 * 2.2**2))

    def variance(patch):
        return np.cov(patch.ravel(), aweights=weights.ravel(), bias=True)

    for point, step, change, weight in zip(
        points + MARGIN, motion, *compare_patches(before, after, points, motion), strict=True
    ):
        old = cv2.getRectSubPix(before, (8, 8), point.tolist())
        new = cv2.getRectSubPix(after, (8, 8), (point + step).tolist())
        assert weight == pytest.approx(variance(old) + np.average(new - old, weights=weights) ** 2, rel=1e-3)
        assert change == pytest.approx(variance(new - old) / (variance(old) + variance(new) + 8), abs=1e-3)


def test_wild_motion_reads_nothing_outside_the_frame():
    guarded = np.full((60, 20), np.nan, np.float32)
    image = guarded[20:40]
    image[:] = GRAY[:20, :20]
    motion = np.array([[1e6, 1e6], [-1e6, -1e6], [0, 30], [0, -30]], np.float32)
    assert np.isfinite(compare_patches(image, image, np.zeros_like(motion), motion)).all()


# Under strong perspective, a homography can bend far enough to take in an object as slow as the first.
@pytest.mark.parametrize("own_speed, tilt", [(1.2, 5e-6), (6, 3e-5)])
@pytest.mark.parametrize("seed", range(4))
def test_a_homography_is_recovered_past_a_large_object(seed, own_speed, tilt):
    rng = np.random.default_rng(seed)
    homography = np.eye(3) + rng.normal(size=(3, 3)) * [[0.01, 0.01, 4], [0.01, 0.01, 4], [tilt, tilt, 0]]
    camera = cv2.perspectiveTransform(GRID[None], homography)[0] - GRID
    motion = camera + rng.normal(0, 0.1, camera.shape).astype(np.float32)
    motion[(np.abs(GRID - (150, 110)) < 70).all(axis=1), 0] += own_speed
    assert np.abs(camera_of(GRID, motion) - camera).max() < 0.2


@pytest.mark.parametrize(
    "points, motion",
    [
        (GRID[::70], np.ones(2)),
        (GRID[(GRID < 100).all(axis=1)], np.ones(2)),
        (GRID, np.random.default_rng(0).uniform(-20, 20, GRID.shape)),
    ],
    ids=["few matches", "one compact object", "no agreement"],
)
def test_a_camera_that_cannot_be_told_is_still(points, motion):
    assert not camera_of(points, np.full(points.shape, motion, np.float32)).any()


def test_points_in_one_line_give_a_finite_camera():
    line = GRID[GRID[:, 1] == 122]
    np.testing.assert_allclose(camera_of(line, np.ones_like(line)), 1, atol=0.01)
