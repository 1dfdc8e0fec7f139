import unicodedata

import pytest

from vidcap.artifacts import InputError
from vidcap.parsing.ids import VIDEO_SUFFIXES, match_ids

DECOMPOSED = unicodedata.normalize("NFD", "café")


@pytest.mark.parametrize(
    ("caption", "videos", "video"),
    [
        ("a", ["a", "x/a"], "a"),
        ("a.AVI", ["a", "x/a"], "a"),
        ("a", ["a.mp4", "b"], "a.mp4"),
        ("a.mp4", ["a", "a.mp4"], "a.mp4"),
        ("a.mp4", ["x/a.avi", "x/a.mp4"], "x/a.mp4"),
        ("a", ["a.avi.npy"], "a.avi.npy"),
        ("café", [DECOMPOSED], DECOMPOSED),
        (DECOMPOSED + ".mov", ["x/café"], "x/café"),
        ("x\\a.avi", ["x/a", "y/a"], "x/a"),
        ("./x/a", ["x/a", "y/a"], "x/a"),
        ("/data/x/a.avi", ["a", "x/a", "y/a"], "x/a"),
        ("elsewhere/a", ["x/a"], "x/a"),
        ("take.2", ["take", "take.3"], None),
        ("7", ["007"], None),
        ("abc", ["ABC"], None),  # YouTube's ids can differ by case alone
    ],
)
def test_a_caption_finds_its_video(caption, videos, video):
    assert match_ids([caption], videos).get(caption) == video


def test_the_caption_of_a_missing_video_does_not_go_to_its_namesake():
    assert match_ids(["cats/01", "dogs/01"], ["dogs/01"]) == {"dogs/01": "dogs/01"}


@pytest.mark.parametrize(
    ("captions", "videos", "cause"),
    [
        (["a"], ["x/a", "y/a"], '"a" fits 2 videos: "x/a", "y/a"'),
        (["a"], ["a.avi", "a.mp4"], "fits 2 videos"),
        (["cats/01", "dogs/01"], ["01"], 'both fit the video "01"'),
    ],
)
def test_an_ambiguous_id_is_an_error(captions, videos, cause):
    with pytest.raises(InputError, match=cause):
        match_ids(captions, videos)
    assert match_ids([*captions, "b"], [*videos, "b"], strict=False) == {"b": "b"}


@pytest.mark.parametrize("suffix", sorted(VIDEO_SUFFIXES))
def test_a_caption_may_name_any_file_that_is_found_unless_its_extension_reads_as_a_number(suffix):
    expected = {} if suffix in (".264", ".265") else {f"talk_12{suffix}": "talk_12"}
    assert match_ids([f"talk_12{suffix}"], ["talk_12"]) == expected
