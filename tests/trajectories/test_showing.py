from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from support.videos import write_video
from vidcap.artifacts import InputError, VideoError
from vidcap.artifacts.records import Clusters, Tracks
from vidcap.artifacts.stages import Source
from vidcap.extractors.video.settings import DecodeSettings
from vidcap.pipelines.upkeep.drawing import draw_video
from vidcap.trajectories.drawing import Overlay, cluster_colour

# Two tracks that go right: one at y = 10 in frames 0 to 15, and one at y = 30 in frames 8 to 23.
POINTS = np.array([[(10 + 2 * step, y) for step in range(16)] for y in (10, 30)], np.float32)
TRACKS = Tracks(POINTS, np.array([0, 8], np.int32), 24, 64, 48, 1.0)
CLUSTERS = Clusters(np.arange(2, dtype=np.int32), np.float32([[4, 4, 0, 44, 16, 15], [4, 24, 8, 44, 36, 23]]))
BLACK = np.zeros((48, 64, 3), np.uint8)
TIMES = np.cumsum([0] + [0.04, 0.1] * 11 + [0.04])


@pytest.fixture
def source(tmp_path):
    return Source(str(write_video(tmp_path / "in.mp4", [BLACK] * 24, times=TIMES)))


def shows(picture, label):
    return (np.abs(picture.astype(int) - cluster_colour(label)).max(axis=-1) < 40).any()


def test_points_and_boxes_are_drawn_where_and_while_they_are():
    overlay = Overlay(TRACKS, CLUSTERS, (640, 480))
    pictures = [overlay.draw(index, BLACK, "") for index in (7, 8, 15, 16)]
    assert [shows(picture, 0) for picture in pictures] == [True, True, True, False]
    assert [shows(picture, 1) for picture in pictures] == [False, True, True, True]
    assert shows(pictures[0][102:107, 242:247], 0) and not pictures[0][102:107, 250:430].any()
    assert tuple(pictures[0][160, 300]) == cluster_colour(0)
    assert not BLACK.any()


def test_a_contact_sheet_runs_through_the_video(source, tmp_path):
    draw_video(source, DecodeSettings(), TRACKS, CLUSTERS, tmp_path / "new" / "é: 1.PNG")
    sheet = cv2.imdecode(np.fromfile(tmp_path / "new" / "é: 1.PNG", np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    rows = np.array_split(sheet, 3)
    assert [(shows(row, 0), shows(row, 1)) for row in rows] == [(True, False), (True, True), (False, True)]


def test_a_clip_keeps_every_frame_and_its_time(source, tmp_path):
    draw_video(source, DecodeSettings(), TRACKS, CLUSTERS, tmp_path / "out.mp4")
    with av.open(tmp_path / "out.mp4") as container:
        frames = list(container.decode(video=0))
    np.testing.assert_allclose([frame.time for frame in frames], TIMES, atol=1e-3)
    assert [shows(frame.to_ndarray(format="rgb24"), 1) for frame in frames] == [False] * 8 + [True] * 16


@pytest.mark.parametrize("name", ["out.png", "out.mp4"])
def test_one_frame_without_tracks(tmp_path, name):
    source = Source(str(write_video(tmp_path / "in.mp4", [BLACK + 200])))
    tracks = Tracks(POINTS[:0], TRACKS.start_frames[:0], 1, 64, 48, 1.0)
    draw_video(
        source, DecodeSettings(), tracks, Clusters(CLUSTERS.labels[:0], CLUSTERS.boxes[:0]), tmp_path / name
    )
    with av.open(tmp_path / name) as container:
        (frame,) = container.decode(video=0)
    assert np.median(frame.to_ndarray(format="rgb24")) == pytest.approx(140, abs=4)


@pytest.mark.parametrize("name", ["out.png", "out.mp4"])
def test_a_changed_video_is_refused_and_the_older_file_stays(source, tmp_path, name):
    (tmp_path / name).write_text("older")
    with pytest.raises(VideoError, match="no longer the video"):
        draw_video(source, DecodeSettings(), replace(TRACKS, frame_count=30), CLUSTERS, tmp_path / name)
    assert (tmp_path / name).read_text() == "older"
    assert {path.name for path in tmp_path.iterdir()} == {"in.mp4", name}


@pytest.mark.parametrize(
    "name, cause",
    [("out.gif", r"\.png .* \.mp4"), ("in.mp4/out.png", "cannot write"), ("in.mp4", "the video itself")],
)
def test_an_unusable_target_is_named(source, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        draw_video(source, DecodeSettings(), TRACKS, CLUSTERS, tmp_path / name)
