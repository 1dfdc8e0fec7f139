from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidcap.artifacts import InputError
from vidcap.artifacts.manifests import Video
from vidcap.artifacts.stages import Source
from vidcap.pipelines.sources.discovery import FoundVideo, find_videos
from vidcap.pipelines.sources.naming import assign_ids


def name(known, *paths):
    """Name the videos under `paths` and add them to `known`. A file's text stands for its hash."""

    def content(source):
        with open(source.path) as file:  # noqa: PTH123
            return file.read()

    named = assign_ids(find_videos(paths).videos, known, content)
    known |= {id_: Video(v.source.path, None, None, "", content(v.source)) for id_, v in named.items()}
    return list(named)


def write(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(file)


def test_ids_that_would_collide_keep_their_extension_and_then_their_folder(tmp_path):
    write(tmp_path, "a/x.mp4", "a/x.avi", "a/y.mp4", "b/y.mp4", "b/deep/z.mp4")
    assert name({}, tmp_path / "a", tmp_path / "b") == ["a/y", "b/y", "deep/z", "x.avi", "x.mp4"]


def test_a_file_converted_in_place_keeps_its_id_but_a_namesake_elsewhere_does_not_take_it(tmp_path):
    known = {}
    write(tmp_path, "train/x.avi", "train/y.avi")
    name(known, tmp_path / "train")
    for path in (tmp_path / "train").iterdir():
        path.unlink()
    write(tmp_path, "train/x.mp4", "test/y.avi")
    assert name(known, tmp_path / "train", tmp_path / "test") == ["x", "y.avi"]


def test_a_table_cannot_take_the_id_of_a_file_that_is_given_too(tmp_path):
    known = {}
    write(tmp_path, "x.mp4")
    name(known, tmp_path)
    found = [*find_videos([tmp_path]).videos, FoundVideo(Source("/long.mp4", 1, 2), ("x",))]
    with pytest.raises(InputError, match='the id "x"'):
        assign_ids(found, known, lambda source: None)


FILES = st.tuples(
    *map(st.sampled_from, (["a/", "b/", "a/b/", "b/a/"], ["x", "y", "x.mp4"], [".mp4", ".avi"]))
)


@given(st.lists(st.sets(FILES.map("".join), min_size=1), min_size=1, max_size=3))
def test_adding_or_moving_videos_never_changes_an_id(tmp_path_factory, batches):
    root, known, files = tmp_path_factory.mktemp("naming") / "here", {}, set()

    def roots():
        return sorted({root / PurePosixPath(file).parts[0] for file in files})

    for batch in batches:
        before = dict(known)
        write(root, *batch)
        files |= batch
        assert len(name(known, *roots())) == len(files) == len(known)
        assert before.items() <= known.items()
    contents = {id_: video.content for id_, video in known.items()}
    root = root.rename(root.with_name("there"))
    name(known, *roots())
    assert {id_: video.content for id_, video in known.items()} == contents
