"""`load_captioner` and `--n-best`, on the runs that an earlier release stored."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from support.jobs import call
from vidcap.artifacts import InputError, VideoError
from vidcap.extractors import read_frames
from vidcap.pipelines import caption, load_captioner
from vidcap.pipelines.commands.caption import main

TESTS = Path(__file__).parent.parent
RELEASE, ODD = TESTS / "release/9fde4b9", TESTS / "odd_videos"
CAPTIONS = json.loads((RELEASE / "results.json").read_text())["captions"]
RUN, CLIPS = RELEASE / "runs/tdconved-26337424a4/seed-0", sorted(RELEASE.glob("videos/clip*.mp4"))


@pytest.fixture(scope="module")
def captioner():
    return load_captioner(RUN)


@pytest.mark.parametrize("name", CAPTIONS)
def test_it_gives_the_commands_captions(name):
    loaded = load_captioner(RELEASE / "runs" / name / "seed-0")
    assert {clip.stem: loaded.caption(clip).text for clip in CLIPS} == CAPTIONS[name]


def test_a_path_its_bytes_and_its_frames_give_one_result(captioner):
    results = []
    for clip in CLIPS[:2]:
        frames = read_frames(clip, "all")
        forms = clip, str(clip), clip.read_bytes(), bytearray(clip.read_bytes()), frames, list(frames)
        results += {captioner.caption(each, n_best=2) for each in forms}
    assert len(results) == len({each.text for each in results}) == 2


def test_threads_get_their_own_videos_captions(captioner):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(captioner.caption, CLIPS * 3)) == list(map(captioner.caption, CLIPS)) * 3


def test_it_needs_its_run_once_and_leaves_no_trace(tmp_path, monkeypatch, capfd):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    before = psutil.Process().children(), torch.get_num_threads(), torch.get_rng_state().tolist()
    loaded = load_captioner(run := shutil.copytree(RUN, tmp_path / "run"))
    shutil.rmtree(run)
    assert loaded.caption(CLIPS[0].read_bytes()).text == "a red ball moves over grass"
    assert before == (psutil.Process().children(), torch.get_num_threads(), torch.get_rng_state().tolist())
    assert not list(scratch.iterdir()) and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("video", "cause"),
    [
        (ODD / "empty.mp4", "empty.mp4 cannot be captioned: the file is empty"),
        (ODD / "absent.mp4", "absent.mp4 cannot be captioned"),
        (ODD / "audio_only.mp4", "no video"),
        (b"", "empty"),
        (b"not a video", "cannot be captioned"),
        ([], "no frames"),
        (np.zeros((2, 9, 9, 3)), "float64"),
        (np.zeros((9, 9, 3), np.uint8), "single frame in a list"),
        (np.zeros((2, 3, 9, 9), np.uint8), r"\(3, 9, 9\)"),
        ([np.zeros((9, 9, 3), np.uint8), np.zeros((8, 9, 3), np.uint8)], "one shape"),
    ],
)
def test_a_bad_clip_is_a_video_error_and_the_next_call_works(captioner, video, cause):
    with pytest.raises(VideoError, match=cause):
        captioner.caption(video)
    assert captioner.caption(CLIPS[1]).text == "a blue box moves over sand"


def test_a_damaged_clip_is_warned_of_or_with_strict_refused(captioner, caplog):
    assert captioner.caption(ODD / "truncated.avi").text and "is damaged" in caplog.text
    with pytest.raises(VideoError):
        load_captioner(RUN, config={"job": {"strict": True}}).caption(ODD / "truncated.avi")


@pytest.mark.parametrize("name", CAPTIONS)
def test_n_best_prints_distinct_captions_by_falling_score(name):
    arguments = RELEASE / "runs" / name / "seed-0", "--cache", RELEASE / "cache", "--n-best", 3
    lines = [line.split("\t") for line in call(main, *arguments).out.splitlines()]
    records = json.loads(call(main, *arguments, "--json").out)
    assert {each["image_id"]: each["caption"] for each in records} == CAPTIONS[name]
    for record in records:
        ranked = [(each["caption"], each["score"]) for each in (record, *record["alternatives"])]
        assert len(dict(ranked)) == 3 and ranked == sorted(ranked, key=lambda each: -each[1])
        printed = [line[1:] for line in lines if line[0] == record["image_id"]]
        assert printed == [[text, f"{score:.4f}"] for text, score in ranked]


@pytest.mark.parametrize(
    ("options", "message"), [({"n_best": 0}, "1 to 100"), ({"prompt": "Who?"}, "needs a pretrained model")]
)
def test_options_that_cannot_hold_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        caption(RUN, cache=RELEASE / "cache", **options)
