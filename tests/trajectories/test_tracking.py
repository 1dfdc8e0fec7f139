import weakref
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from support.motion import Layer, Scene, generated_texture, scenes
from support.tracks import accuracy, in_own_cluster, plain_tracker, run_stage
from vidcap.artifacts import InputError, VideoError
from vidcap.artifacts.stages import Timeline
from vidcap.trajectories import TrackSettings, cluster, track
from vidcap.trajectories.tracker import TrackStage

TEXTURES = [generated_texture(seed) for seed in range(4)]
BACK, FRONT = TEXTURES[:2]
BLANK = np.full_like(BACK, 120)
SCENES = {name: replace(scene, length=18) for name, scene in scenes(TEXTURES).items()}
WITH_CAMERA = TrackSettings(remove_camera=False)


def one_object(back=BACK, velocity=(3, 1), **options):
    front = Layer(FRONT, (50, 50), velocity, radius=25, square=True)
    return Scene([Layer(back), front], size=(160, 120), **{"length": 18, **options})


@cache
def tracked(name):
    return track(SCENES[name].frames())


def right_on_objects(scene, tracks):
    return accuracy(scene, tracks.points, tracks.start_frames)[3]


@pytest.mark.parametrize("name", ["slow", "fastest", "turning", "small", "three", "followed"])
def test_default_is_as_accurate_as_the_plain_tracker_and_finds_as_much(name):
    scene, tracks = SCENES[name], tracked(name)
    count, right, on_objects, right_there = accuracy(scene, tracks.points, tracks.start_frames)
    plain = accuracy(scene, *plain_tracker["track"](scene.frames()))
    assert right / count >= plain[1] / plain[0]
    assert on_objects >= 0.8 * plain[2]
    assert right_there >= 0.8 * plain[3]


@pytest.mark.parametrize("name", ["three", "crossing", "followed"])
def test_objects_that_move_differently_get_their_own_clusters(name):
    tracks = tracked(name)
    labels = cluster(tracks)
    owners, _ = SCENES[name].truth(tracks.points, tracks.start_frames)
    assert set(owners) >= set(range(1, len(SCENES[name].layers)))
    assert in_own_cluster(owners, labels).mean() >= 0.9
    assert np.median(np.bincount(labels[labels >= 0])) >= 50


@pytest.mark.parametrize("name", ["pan slow", "pan fast", "pan and roll"])
def test_a_moving_camera_is_followed_and_removed(name):
    everything = track(SCENES[name].frames(), WITH_CAMERA)
    count, right, *_ = accuracy(SCENES[name], everything.points, everything.start_frames)
    assert count > 1000 and right >= 0.97 * count
    assert len(tracked(name).points) <= 0.02 * count


def test_farneback_equals_the_plain_tracker():
    frames = list(one_object(length=22).frames())
    tracks = track(frames, TrackSettings("farneback", remove_camera=False, end_at_cuts=False))
    points, starts = plain_tracker["track"](frames)
    assert len(points) > 100
    np.testing.assert_array_equal(tracks.start_frames, starts)
    np.testing.assert_allclose(tracks.points, points, atol=1 / 16 + 1e-3)


def test_farneback_removes_the_camera_too():
    frames = list(Scene([Layer(BACK, velocity=(2.2, 0.6))], 17, (160, 120)).frames())
    kept, everything = (track(frames, TrackSettings("farneback", remove)) for remove in (True, False))
    assert len(kept.points) < 0.1 * len(everything.points)


@pytest.mark.parametrize(
    "scene",
    [
        one_object(velocity=(0.6, 0)),
        one_object(velocity=(1, 0)),
        one_object(BLANK),
        one_object(BLANK, noise=3),
        one_object(noise=5),
    ],
    ids=["creeping", "one pixel", "blank wall", "noisy wall", "noise"],
)
def test_an_object_is_found_in_hard_conditions(scene):
    tracks = track(scene.frames())
    assert right_on_objects(scene, tracks) >= max(80, 0.5 * len(tracks.points))  # it covers 100 cells


def test_flicker_is_neither_motion_nor_a_cut():
    scene = one_object()
    frames = [cv2.convertScaleAbs(frame, beta=12 * (index % 2)) for index, frame in enumerate(scene.frames())]
    assert right_on_objects(scene, track(frames)) >= 80


def test_steady_motion_past_the_spread_limit_needs_the_limit_raised():
    scene = Scene([Layer(BACK), Layer(FRONT, (40, 60), (15, 0), radius=30, square=True)], 16, (320, 120))
    assert right_on_objects(scene, track(scene.frames())) == 0
    assert right_on_objects(scene, track(scene.frames(), TrackSettings(max_spread_pixels=80))) >= 120


@pytest.mark.parametrize("flow, brightness", [("patches", 1), ("patches", 0.25), ("farneback", 1)])
def test_no_track_crosses_a_cut(flow, brightness):
    shots = [Scene([Layer(texture, velocity=(1.5, 0.5))], 20, (128, 96)) for texture in TEXTURES[:2]]
    frames = [(frame * brightness).astype(np.uint8) for shot in shots for frame in shot.frames()]
    for frame in frames:
        frame[4:20, 4:44] = TEXTURES[2][:16, :40]  # a channel's logo
    starts = track(frames, replace(WITH_CAMERA, flow=flow)).start_frames
    assert {0, 20} <= set(starts) <= {*range(5), *range(20, 25)}
    starts = track(frames, replace(WITH_CAMERA, flow=flow, end_at_cuts=False)).start_frames
    assert set(starts) & set(range(5, 20))


def test_a_large_frame_is_tracked_small_and_reported_in_its_own_pixels():
    frames = list(one_object().frames())
    settings = TrackSettings(short_side=120)
    small, large = track(frames, settings), track((f.repeat(3, 0).repeat(3, 1) for f in frames), settings)
    assert (large.width, large.height, large.scale) == (480, 360, 1 / 3)
    np.testing.assert_allclose(large.points, small.points * 3 + 1, atol=0.35)


def test_frames_are_neither_kept_nor_changed():
    passed = []

    def frames():
        for frame in one_object().frames():
            assert sum(old() is not None for old in passed) <= 1
            frame.flags.writeable = False
            passed.append(weakref.ref(frame))
            yield frame

    assert len(track(frames()).points)


def test_a_reused_buffer_and_odd_strides_give_the_same_tracks():
    frames = list(one_object().frames())
    buffer = np.empty((120, 160, 6), np.uint8)[::-1, :, ::2]

    def reused():
        for frame in frames:
            buffer[:] = frame
            yield buffer

    np.testing.assert_array_equal(track(reused()).points, track(frames).points)


def test_a_stage_forgets_a_decode_that_starts_again():
    frames, stage = list(one_object().frames()), TrackStage(TrackSettings())
    for index, frame in enumerate(SCENES["three"].frames()):
        stage.feed(index, frame)
    np.testing.assert_array_equal(run_stage(stage, frames).points, track(frames).points)


def test_a_long_video_is_refused_before_any_frame():
    with pytest.raises(VideoError, match=r"601\.0 s.*600 s.*max_seconds"):
        TrackStage(TrackSettings()).begin(Timeline(np.arange(601.0), 601.0, 320, 240))


@pytest.mark.parametrize(
    "frame", [np.zeros((8, 8, 3)), np.zeros((8, 8), np.uint8), np.zeros((3, 8, 8), np.uint8), "clip.mp4"]
)
def test_other_than_rgb_bytes_is_refused(frame):
    with pytest.raises(InputError, match=r"frame 0 is .* uint8 RGB"):
        track([frame])


@pytest.mark.parametrize(
    "change", [{"flow": "dis"}, {"short_side": 8}, {"max_seconds": 0}, {"max_spread_pixels": np.nan}]
)
def test_bad_settings_are_named(change):
    with pytest.raises(InputError, match=next(iter(change))):
        TrackSettings(**change)
