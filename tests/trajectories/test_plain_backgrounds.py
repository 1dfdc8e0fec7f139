"""A few objects are not the camera, however well one warp explains them."""

from pathlib import Path

import numpy as np
import pytest

from support.motion import Layer, Scene, generated_texture
from vidcap.extractors import read_frames
from vidcap.trajectories import TrackSettings, cluster, track

EVERYTHING = TrackSettings(remove_camera=False)
TEXTURES = [generated_texture(seed) for seed in range(5)]


def random_scene(seed, panning):
    """One to four objects, of which the first moves. Behind a still camera, most grounds are plain."""
    random = np.random.default_rng(seed)

    def velocity():
        return tuple(
            random.uniform(1.5, 3.5) * np.array([np.cos(turn := random.uniform(0, 7)), np.sin(turn)])
        )

    ground = TEXTURES[0] if panning or seed % 3 == 0 else np.full((8, 8, 3), 128, np.uint8)
    places = random.permutation([(80, 62), (240, 62), (80, 178), (240, 178)]) + random.uniform(
        -12, 12, (4, 2)
    )
    objects = [
        Layer(
            texture,
            tuple(place),
            velocity() if not n or random.random() < 0.5 else (0, 0),
            radius=random.uniform(18, 42),
        )
        for n, (texture, place) in enumerate(zip(TEXTURES[1:], places, strict=True))
    ]
    background = Layer(ground, velocity=velocity() if panning else (0, 0))
    return Scene([background, *objects[: random.integers(1, 5)]], length=17, noise=seed % 2)


def share_kept(scene, layer):
    frames = list(scene.frames())
    kept, everything = (
        np.count_nonzero(scene.truth(each.points, each.start_frames)[0] == layer)
        for each in (track(frames), track(frames, EVERYTHING))
    )
    return kept / everything


@pytest.mark.parametrize("clips", [15, pytest.param(300, marks=pytest.mark.accept)])
def test_a_still_camera_keeps_a_moving_objects_tracks(clips):
    shares = np.array([share_kept(random_scene(seed, False), 1) for seed in range(clips)])
    print(np.mean(shares >= 0.9), np.sort(shares)[:8])
    assert np.mean(shares >= 0.9) >= 0.98


@pytest.mark.parametrize("clips", [3, pytest.param(40, marks=pytest.mark.accept)])
def test_a_panning_camera_still_loses_its_background(clips):
    shares = [share_kept(random_scene(seed, True), 0) for seed in range(clips)]
    print(np.mean(shares), max(shares))
    assert np.mean(shares) <= 0.1 and max(shares) <= 0.15


@pytest.mark.parametrize("name", ["v2", "v7", "v10"])
def test_one_of_three_balls_on_grey(name):
    frames = read_frames(Path(__file__).parent.parent / f"cases/plain-background/{name}.mp4", 24)
    tracks = track(frames)
    assert len(tracks.points) >= 0.9 * len(track(frames, EVERYTHING).points) > 50
    assert cluster(tracks).max() == 0
