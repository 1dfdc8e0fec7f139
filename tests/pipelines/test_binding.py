"""Captions stay with their video. These name and hash files of a few bytes, and decode nothing."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from support.toy_corpus import add_captions, toy_cache
from vidcap.artifacts import InputError
from vidcap.artifacts.cache import Cache
from vidcap.artifacts.files import digest
from vidcap.artifacts.manifests import Manifest
from vidcap.parsing import ids
from vidcap.parsing.captions import CaptionOptions, read_caption_files
from vidcap.pipelines import extract, open_dataset
from vidcap.pipelines.dataset.cached_captions import view
from vidcap.pipelines.dataset.corpus import open_corpus
from vidcap.pipelines.extraction.intake import Given, Intake
from vidcap.pipelines.sources.discovery import find_videos
from vidcap.pipelines.sources.shards import Shard
from vidcap.pipelines.upkeep.removing import Removal


class Disk:
    def __init__(self, root):
        self.root, self.cache = root, Cache(root / "cache")

    def write(self, name, text):
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_text(text)

    def plan(self, *folders, captions=None):
        files = captions and read_caption_files(self.root / captions, CaptionOptions())
        videos = find_videos([self.root / each for each in folders]).videos
        return Intake(self.cache, Given(videos, files, False, Shard.parse(None)))

    def extract(self, *folders, captions=None):
        self.plan(*folders, captions=captions).store().inventory.identify()

    def captions(self):
        """By the path of each video."""
        seen = view(manifest := Manifest(self.cache), strict=True).captions
        return {
            str(Path(each.path).relative_to(self.root)): seen.get(id_)
            for id_, each in manifest.videos.items()
        }


@pytest.fixture
def disk(tmp_path):
    disk = Disk(tmp_path)
    for name in ("cat", "dog"):
        disk.write(f"{name}s/01.mp4", name)
        disk.write(f"{name}s.csv", f"file,caption\n01.mp4,a {name}")
    return disk


BOTH = {"cats/01.mp4": ["a cat"], "dogs/01.mp4": ["a dog"]}


@pytest.mark.parametrize("captions_first", [False, True])
def test_a_namesake_takes_nothing_and_can_have_its_own(disk, captions_first):
    if captions_first:
        disk.extract(captions="cats.csv")
    disk.extract("cats", captions=None if captions_first else "cats.csv")
    disk.extract("dogs")
    assert disk.captions() == BOTH | {"dogs/01.mp4": None}
    with pytest.raises(InputError, match="same command"):
        disk.extract(captions="dogs.csv")
    disk.extract("dogs", captions="dogs.csv")
    assert disk.captions() == BOTH
    disk.write("dogs.csv", "file,caption\n01.mp4,a pup")
    disk.extract(captions="dogs.csv")
    assert disk.captions() == BOTH | {"dogs/01.mp4": ["a pup"]}


def test_runs_at_the_same_time_lose_no_video(disk):
    plans = [disk.plan(name, captions=f"{name}.csv") for name in ("cats", "dogs")]
    for stored in [each.store() for each in plans]:
        stored.inventory.identify()
    assert disk.captions() == BOTH


def test_a_removed_videos_captions_wait_for_it(disk):
    disk.extract("cats", captions="cats.csv")
    Removal(disk.cache, videos=["01"]).apply()
    disk.extract("dogs")
    disk.extract("cats")
    assert disk.captions() == BOTH | {"dogs/01.mp4": None}


def test_files_that_trade_names_need_their_captions_again(disk):
    disk.write("cats/02.mp4", "kitten")
    disk.write("cats.csv", "file,caption\n01.mp4,a cat\n02.mp4,a kitten")
    disk.extract("cats", captions="cats.csv")
    disk.write("cats/01.mp4", "kitten")
    disk.write("cats/02.mp4", "cat")
    with pytest.raises(InputError, match="give them again"):
        disk.extract("cats")
    disk.write("cats.csv", "file,caption\n02.mp4,a cat\n01.mp4,a kitten")
    disk.extract("cats", captions="cats.csv")
    assert disk.captions() == {"cats/01.mp4": ["a kitten"], "cats/02.mp4": ["a cat"]}


def test_a_corrected_split_replaces_the_old_one(tmp_path, caplog):
    cache = toy_cache(tmp_path, names=["looks"])
    for listed in (["000", "001", "002"], ["003", "004"]):
        (tmp_path / "list.txt").write_text("\n".join(listed))
        extract(cache=cache, splits={"test": tmp_path / "list.txt"})
        assert list(open_dataset(cache, split="test")) == listed
    assert "leaves 3 videos in no split: 000, 001, 002" in caplog.text


def test_the_same_content_in_two_splits_is_named(tmp_path, caplog):
    cache = toy_cache(tmp_path, {"1": "train", "01": "train", "2": "test"}, names=["looks"])
    open_corpus(cache, None)
    assert "same content" not in caplog.text
    add_captions(cache, [("01", "a cat", "test")])
    open_corpus(cache, None)
    assert "same content" in caplog.text and "01 (test) = 1 (train)" in caplog.text


def test_matching_does_linear_work(monkeypatch):
    calls, real = [], ids.plain_id
    monkeypatch.setattr(ids, "plain_id", lambda id_: calls.append(id_) or real(id_))
    videos = [f"clip{n}/video" for n in range(500)]
    assert list(ids.match_ids([f"data/{each}.mp4" for each in videos], videos).values()) == videos
    assert len(calls) < 20 * len(videos)


FOLDERS, NAMES = st.sampled_from(["a", "b", "c"]), st.sampled_from(["01.mp4", "02.mp4", "01.avi"])


class Collection(RuleBasedStateMachine):
    """The plain model: a video is a number, which it keeps when it is renamed or encoded again."""

    def __init__(self):
        super().__init__()
        self.disk, self.count = Disk(Path(tempfile.mkdtemp())), 0
        self.at, self.by_content, self.meant = {}, {}, {}  # by path, by hash, and by id in the cache

    def teardown(self):
        shutil.rmtree(self.disk.root)

    def _write(self, path, video):
        self.count += 1
        self.disk.write(path, text := f"{video} {self.count}")
        self.at[path], self.by_content[digest(text.encode())[:32]] = video, video

    @rule(folder=FOLDERS, name=NAMES)
    def add_or_replace(self, folder, name):
        path = f"{folder}/{name}"
        known = {Path(each.path): each for each in Manifest(self.disk.cache).videos.values()}
        # A file that takes a gone one's place, unseen, is that video encoded again: nothing could tell.
        gone = [
            each
            for at, each in known.items()
            if not at.exists() and at.with_suffix("") == (self.disk.root / path).with_suffix("")
        ]
        if path in self.at or not gone:
            self._write(path, self.at.get(path, self.count))

    @rule(folder=FOLDERS, name=NAMES, to_folder=FOLDERS, to_name=NAMES)
    def rename(self, folder, name, to_folder, to_name):
        old, new = f"{folder}/{name}", f"{to_folder}/{to_name}"
        if old in self.at and new not in self.at and self._is_seen(old):
            (self.disk.root / to_folder).mkdir(exist_ok=True)
            (self.disk.root / old).rename(self.disk.root / new)
            self.at[new] = self.at.pop(old)

    def _is_seen(self, path):
        content = digest((self.disk.root / path).read_bytes())[:32]
        return any(each.content == content for each in Manifest(self.disk.cache).videos.values())

    @rule(
        folder=FOLDERS, place=st.sampled_from([None, "{}/c.csv", "{}.csv", "all.csv"]), in_full=st.booleans()
    )
    def extract(self, folder, place, in_full):
        videos = {path: video for path, video in self.at.items() if path.startswith(folder)}
        self.count += 1
        given = {
            path: (f"video {video} take {self.count}", ("train", "test")[video % 2])
            for path, video in videos.items()
        }
        if file := place and place.format(folder):
            name = (lambda path: path) if in_full and "/" not in file else (lambda path: path[2:])
            self.disk.write(
                file,
                "file,caption,split\n" + "\n".join(",".join((name(path), *given[path])) for path in given),
            )
        with suppress(InputError):
            self.disk.extract(folder, captions=file)
            known = {each.path: id_ for id_, each in Manifest(self.disk.cache).videos.items()}
            for path in given:
                id_ = known[str(self.disk.root / path)]  # no video is lost
                if file:
                    self.meant[id_] = given[path]

    @rule(number=st.integers(0, 8))
    def remove(self, number):
        if known := sorted(Manifest(self.disk.cache).videos):
            Removal(self.disk.cache, videos=[known[number % len(known)]]).apply()

    @invariant()
    def each_has_its_own_captions_and_split(self):
        seen = view(manifest := Manifest(self.disk.cache), strict=True)
        for id_, video in manifest.videos.items():
            text, split = self.meant.get(id_, (None, None))
            assert (seen.captions.get(id_), seen.splits.get(id_)) == (text and [text], split)
            assert text is None or text.startswith(f"video {self.by_content[video.content]} ")


TestCollection = Collection.TestCase
TestCollection.settings = settings(max_examples=60, stateful_step_count=40)
