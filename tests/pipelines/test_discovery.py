import os
import unicodedata

import pytest

from vidcap.artifacts.errors import InputError
from vidcap.pipelines.sources.discovery import find_videos


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def ids(*paths, **keywords):
    return [video.names[0] for video in find_videos(paths, **keywords).videos]


def test_an_id_is_the_path_under_the_folder_without_its_extension(tmp_path):
    make(tmp_path, "b.MP4", "a.b..c.v2.avi", "dogs/day 1/-run.mkv", "cats/007.webm")
    assert ids(tmp_path) == ["a.b..c.v2", "b", "cats/007", "dogs/day 1/-run"]
    assert ids(f"{tmp_path}/dogs/../cats/") == ids(tmp_path / "cats/007.webm") == ["007"]


def test_longer_ids_are_offered_for_collisions(tmp_path):
    (video,) = find_videos([make(tmp_path, "train/a.mp4") / "train"]).videos
    assert video.names[:4] == ("a", "a.mp4", "train/a", "train/a.mp4")
    assert video.source.path == str(tmp_path / "train/a.mp4")


def test_other_files_are_passed_over_and_counted(tmp_path):
    make(tmp_path, "a.mp4", "._a.mp4", ".DS_Store", "a.srt", "b.srt", "a.jpg", "list.txt", "x.m3u8")
    make(tmp_path, "__MACOSX/a.mp4", ".trash/b.mp4", "cache/c.mp4")
    found = find_videos([tmp_path], exclude=tmp_path / "cache")
    assert [video.names[0] for video in found.videos] == ["a"]
    assert len(found.notes) == 1 and "2 .srt" in found.notes[0]


def test_a_file_given_by_name_is_tried_whatever_its_extension(tmp_path):
    assert ids(make(tmp_path, "clip.bin") / "clip.bin") == ["clip"]


def test_a_video_reached_twice_is_found_once(tmp_path):
    make(tmp_path, "set/a.mp4", "set/more/b.mp4", "elsewhere/c.mp4")
    root = tmp_path / "set"
    (root / "alias").symlink_to(root / "more")
    (root / "more/loop").symlink_to(root)
    (root / "up").symlink_to(tmp_path)
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "d.mp4").symlink_to(root / "a.mp4")
    (root / "broken.mp4").symlink_to("nowhere")
    assert ids(root, root / "a.mp4", root / "more") == ["a", "broken", "d", "linked/c", "more/b"]


def test_ids_are_composed_and_printable(tmp_path):
    make(tmp_path, unicodedata.normalize("NFD", "été.mp4"))
    assert ids(tmp_path) == ["été"]
    try:
        make(tmp_path, os.fsdecode(b"caf\xe9.mp4"))
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert ids(tmp_path) == ["caf%E9", "été"]


def test_a_folder_of_numbered_pictures_is_one_video(tmp_path):
    make(tmp_path, *(f"{clip}/{number}.jpg" for clip in ("v.1", "more/v2") for number in range(3)), "c.mp4")
    assert ids(tmp_path) == ["c", "more/v2", "v.1"]
    assert ids(tmp_path / "v.1") == ["v.1"]


def test_thumbnails_are_not_frames(tmp_path):
    make(
        tmp_path, *(name for n in range(3) for name in (f"video{n}.mp4", f"{n}.png", f"thumbs/video{n}.jpg"))
    )
    found = find_videos([tmp_path])
    assert [video.names[0] for video in found.videos] == ["video0", "video1", "video2"]
    assert "thumbnails" in found.notes[0]


def test_frames_of_several_videos_in_one_folder_are_remarked_on(tmp_path):
    make(tmp_path, *(f"video{video}_{number}.jpg" for video in range(2) for number in range(3)))
    assert "several numbers" in find_videos([tmp_path]).notes[0]


def test_paths_that_give_nothing(tmp_path):
    with pytest.raises(InputError, match="typo: no such file or folder"):
        find_videos([tmp_path / "typo"])
    with pytest.raises(InputError, match="URLs are never opened"):
        find_videos(["http://127.0.0.1/a.mp4"])
    with pytest.raises(InputError, match=r"no videos in .*1 \.rar"):
        find_videos([make(tmp_path, "videos.rar")])
    assert find_videos([]).videos == []


def test_a_link_that_is_removed_during_the_search_is_named_and_passed_over(tmp_path, monkeypatch):
    make(tmp_path, "videos/a.mp4", "elsewhere/b.mp4")
    (tmp_path / "videos/linked").symlink_to(tmp_path / "elsewhere")
    readlink = os.readlink
    monkeypatch.setattr(os, "readlink", lambda path: os.unlink(path) or readlink(path))  # noqa: PTH108
    found = find_videos([tmp_path / "videos"])
    assert [video.names[0] for video in found.videos] == ["a"]
    (note,) = found.notes
    assert "Could not look in a folder" in note and "linked" in note
