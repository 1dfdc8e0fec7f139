from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidcap.artifacts import InputError
from vidcap.parsing.captions import read_captions
from vidcap.parsing.formats.columns import CaptionOptions
from vidcap.parsing.splits import assign_splits, split_of_file

IDS = st.sets(st.text("ab019/é", min_size=1, max_size=5), max_size=40)
CLIPS = [f"clip{n:02}" for n in range(20)]


@given(IDS, IDS, st.booleans())
def test_adding_videos_never_moves_one(first, added, all_train):
    def splits(ids):
        return assign_splits(ids, dict.fromkeys(ids, "train") if all_train else {})[0]

    assert splits(first).items() <= splits(first | added).items()
    assert splits(first).keys() == first


def test_a_tenth_each_is_drawn_for_validation_and_test():
    sizes = Counter(assign_splits([f"{n}_clip_5" for n in range(5000)], {})[0].values())
    assert 430 < sizes["val"] < 570 and 430 < sizes["test"] < 570


@pytest.mark.parametrize("pattern", ["clip{:03}", "{}", "x/take {} (final)"])
def test_ten_numbered_videos_are_enough_for_all_three(pattern):
    splits, notes = assign_splits([pattern.format(n) for n in range(30, 40)], {})
    assert Counter(splits.values()) == {"train": 8, "val": 1, "test": 1}
    assert "drawn" in notes[0]


def test_the_draw_is_the_same_in_every_release():
    splits, _ = assign_splits(CLIPS, {})
    assert {id_: split for id_, split in splits.items() if split != "train"} == {
        "clip01": "test",
        "clip07": "val",
        "clip13": "test",
        "clip19": "val",
    }


def test_only_validation_is_drawn_when_only_it_is_missing():
    splits, notes = assign_splits(
        [*CLIPS, "t"], dict.fromkeys(CLIPS, "train") | {"t": "test", "absent": "val"}
    )
    assert Counter(splits.values()) == {"train": 18, "val": 2, "test": 1} and splits["t"] == "test"
    assert "No validation split" in notes[0]


def test_videos_in_no_split_train_only_if_no_training_split_is_given():
    assert Counter(assign_splits([*CLIPS, "t"], {"t": "test"})[0].values()) == {
        "train": 18,
        "val": 2,
        "test": 1,
    }
    splits, notes = assign_splits("abc", {"a": "train", "b": "val"})
    assert splits == {"a": "train", "b": "val"}
    assert '"c"' in notes[0] and "No video is in the test split" in notes[1]


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("captions_val2017.json", "val"),
        ("vatex_public_test_english_v1.1.json", "test"),
        ("MSRVTT_train.9k.csv", "train"),
        ("trainlist01.txt", "train"),
        ("myTestSet.csv", "test"),
        ("train_val_videodatainfo.json", None),
        ("latest_interval_constraints.csv", None),
        ("test/captions.csv", None),
    ],
)
def test_a_files_name_gives_a_split_by_whole_words(name, split):
    assert split_of_file(Path(name)) == split


@pytest.fixture
def read(tmp_path):
    def read(files, lists=None, **options):
        pairs = []
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        for name, text in (lists or {}).items():
            (tmp_path / f"{name}.ids").write_text(text)
            pairs.append((name, tmp_path / f"{name}.ids"))
        return read_captions([tmp_path / name for name in files], CaptionOptions(splits=pairs, **options))

    return read


def test_a_list_beats_a_column_which_beats_the_files_name(read):
    files = {
        "test.csv": "id,caption,split\na,x y,Training\nb,x y,train\n",
        "test_more.txt": "a x z\nc1 x y\n",
    }
    found = read(files, {"validate": "b.mp4\n"})
    assert found.splits == {"a": "train", "b": "val", "c1": "test"}
    assert any("name puts 1 video in the test split" in note for note in found.notes)
    assert read(files, split_column="none").splits == {}


def test_a_listed_split_is_not_topped_up_from_a_column(read):
    found = read({"c.csv": "id,caption,split\na,x y,test\nb,x y,test\n"}, {"test": "a\n"})
    assert found.splits == {"a": "test"} and '"b"' in found.notes[-1]


@pytest.mark.parametrize(
    "text",
    [
        "my clip 1\nmy clip 2\n",
        "video_id\nmy clip 1\nmy clip 2\n",
        '["my clip 1", "my clip 2"]',
        '[{"videoID": "my clip 1"}, {"videoID": "my clip 2"}]',
        '{"test": ["my clip 1", "my clip 2"], "train": ["other"]}',
        "key,video_id,sentence\nr0,my clip 1,a dog\nr1,my clip 2,a cat\n",
        "video_id,label\nmy clip 1,3\nmy clip 2,4\n",
    ],
)
def test_a_split_file_needs_no_captions_and_takes_any_layout(read, text):
    found = read({}, {"test": text})
    assert (found.captions, found.splits) == ({}, {"my clip 1": "test", "my clip 2": "test"})


def test_a_list_of_other_ids_is_noted(read):
    assert "none of its videos" in read({"c": "video7 a dog\n"}, {"test": "7\n"}).notes[0]


def test_caption_lines_can_list_a_split(read):
    assert read({}, {"test": "v1 a dog runs home\nv2 a cat sits down\n"}).splits == {
        "v1": "test",
        "v2": "test",
    }


@pytest.mark.parametrize(
    "text",
    [
        "video_id,split\nv1,train\nv2,dev\n",
        "v1 train\nv2 val\n",
        "v1,train\nv2,val\n",
        '{"v1": "train", "v2": "val"}',
    ],
)
def test_a_file_may_give_splits_alone(read, text):
    found = read({"parts": text})
    assert (found.captions, found.splits) == ({}, {"v1": "train", "v2": "val"})


@pytest.mark.parametrize(
    ("files", "lists", "cause"),
    [
        ({"c.csv": "id,caption,split\na,x y,train\na,x z,test\n"}, {}, 'line 3: "a" is in two splits'),
        ({"c.csv": "id,caption,split\na,x y,train\na.avi,x z,test\n"}, {}, "two splits"),
        (
            {"train.txt": "v1 x y\n", "test.txt": "v1 x z\n"},
            {},
            "two splits: test here, and train in .*train.txt",
        ),
        ({}, {"train": "a\n", "test": "a.mp4\n"}, "two splits"),
        ({"c.csv": "id,caption,split\na,x y,tarin\n"}, {}, 'line 2: "tarin" is not train, val or test'),
        ({}, {"extra": "a\n"}, "must be train, val or test"),
        ({"ids.txt": "a\nb\n"}, {}, "--split NAME="),
    ],
)
def test_faulty_splits_are_refused(read, files, lists, cause):
    with pytest.raises(InputError, match=cause):
        read(files, lists)
