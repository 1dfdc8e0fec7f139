"""`--shots`, `--to`, and captioning on workers, with the runs that an earlier release stored."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.jobs import BIN, call, wait_until
from support.toy_corpus import toy_cache, toy_splits, truth
from support.videos import write_video
from vidcap.artifacts import VideoError
from vidcap.artifacts.files import tensors_sha256
from vidcap.extractors import read_frames
from vidcap.pipelines import Shot, caption, load_captioner
from vidcap.pipelines.captioning.journal import Journal, Progress
from vidcap.pipelines.commands.caption import main
from vidcap.pipelines.runs.folder import StoredWeights

RELEASE = Path(__file__).parent.parent / "release/9fde4b9"
RUN, CLIPS = RELEASE / "runs/tdconved-26337424a4/seed-0", sorted(RELEASE.glob("videos/clip*.mp4"))
TOY_RUN = Path(__file__).parent / "runs/format-1"
RED, BLUE = "a red ball moves over grass", "a blue box moves over sand"
SHORT = {"shots": {"min_seconds": 0.4}}


def frames_of(path):
    return list(read_frames(path, "all"))


def rows(path):
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


@pytest.fixture(scope="module")
def parts():
    first, second, third = (frames_of(clip) for clip in CLIPS[:3])
    return [first, second, [np.zeros_like(first[0])] * 25, third]


@pytest.fixture
def film(job, parts):
    job.use_real_networks()
    (job.folder / "short.toml").write_text("[shots]\nmin_seconds = 0.4")
    return write_video(job.videos / "film.avi", [frame for part in parts for frame in part])


@pytest.mark.parametrize("name", ["tdconved-26337424a4", "tsa-ed-9d403cbb92"])
def test_a_shot_gets_the_caption_of_its_frames_alone(film, parts, name):
    captioner = load_captioner(RELEASE / "runs" / name / "seed-0", config=SHORT)
    frames, edges = frames_of(film), np.cumsum([0, *map(len, parts)])
    shots = list(captioner.shots(film.read_bytes()))
    assert [each.status for each in shots] == ["ok", "ok", "blank", "ok"]
    for shot, start, end in zip(shots, edges, edges[1:], strict=False):
        assert (shot.start_seconds, shot.end_seconds) == pytest.approx((start / 25, end / 25))
        assert shot.caption == (captioner.caption(frames[start:end]) if shot.status == "ok" else None)
    with pytest.raises(VideoError, match="cannot be captioned"):
        captioner.shots(b"no video")


def test_progress_says_how_far_into_a_film_the_job_is(job, film, parts, monkeypatch):
    monkeypatch.setattr("vidcap.pipelines.console.LOG_INTERVAL_SECONDS", 0)
    said = call(main, RUN, film, "--shots", "--config", job.folder / "short.toml").err
    assert f"Captioning: 0/1 videos; film is at 0:00:{sum(map(len, parts[:3])) // 25:02}\n" in said


def test_only_the_workers_import_torch(job):
    job.use_real_networks()
    script = (
        "import sys; from vidcap.pipelines.commands.caption import main; main(sys.argv[1:]);"
        "print('torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, RUN, CLIPS[0]], text=True)
    assert printed.splitlines() == [f"{CLIPS[0].stem}\t{RED}", "False"]


def test_stored_weights_have_the_hash_by_which_a_stopped_job_knows_them():
    tensors = {"b": torch.arange(6.0).view(2, 3).bfloat16(), "a": torch.tensor(7), "c": torch.ones(0, 2)}
    stored = StoredWeights(safetensors.torch.save(tensors))
    assert stored.sha256 == tensors_sha256(tensors)
    torch.testing.assert_close(stored.tensors(), tensors, rtol=0, atol=0)


def test_a_stopped_job_goes_on_from_the_shot_that_it_had_reached(job, film):
    """Each shot takes a second, and the command is killed after the first few."""
    frames = frames_of(film)
    write_video(film, frames * 4)
    (job.videos / "bad.mp4").touch()
    to, arguments = (
        job.folder / "out.jsonl",
        [RUN, job.videos, "--shots", "--config", job.folder / "short.toml"],
    )
    slow = job.fault("slow")
    process = job.spawn([BIN / "vidcap-caption", *arguments, "--to", to])
    wait_until(lambda: len(rows(to)) > 2)
    process.kill()
    wait_until(lambda: not job.children())
    slow.unlink()
    before, captioned = len(job.decodes), sum(row["status"] == "ok" for row in rows(to))
    assert 0 < captioned < 12

    assert call(main, *arguments, "--to", to).status == 1
    assert len(job.decodes) - before <= 12 - captioned
    unbroken = call(main, *arguments, "--json")
    failed, *found = rows(to)
    assert [list(row.values())[2:] for row in found] == [
        list(row.values())[1:] for row in json.loads(unbroken.out)
    ]
    assert [row["caption"] for row in found[:3]] == [RED, BLUE, ""] and found[0]["path"] == str(film)
    assert (failed["id"], failed["status"], failed["caption"]) == ("bad", "failed", "")


def test_lines_come_at_once_and_a_stop_prints_those_that_waited(job):
    job.use_real_networks()
    held = job.fault("clip1.wait")
    script = (
        "from vidcap.pipelines import console; console.LOG_INTERVAL_SECONDS = 0;"
        "from vidcap.pipelines.commands.caption import main; raise SystemExit(main())"
    )
    process = job.spawn([sys.executable, "-c", script, RUN, *CLIPS, "--workers", "2"])
    # Only the command knows what has reached it: a worker goes on before its last result is fetched.
    wait_until(lambda: f"clip0\t{RED}\n" in process.output() and "Captioning: 2/6" in process.output())
    assert process.output().count("\t") == 1
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130 and process.output().count("\t") > 1
    held.unlink()


def test_on_a_scheduler_a_crash_costs_one_file_and_each_video_gets_its_subtitles(job, film):
    for clip in CLIPS[:2]:
        shutil.copy(clip, job.videos)
    write_video(job.videos / "long.mp4", frames_of(CLIPS[0])[:2] * 16, fps=0.5)
    job.fault("clip0.crash")
    job.start_scheduler()
    job.start_worker("one")
    result = call(main, RUN, job.videos, "--scheduler", job.address, "--to", job.folder / "subs.vtt")
    assert result.status == 1 and "clip0: the worker's process crashed" in result.err
    assert "whole: long. With --shots" in result.err and not result.out
    assert sorted(path.name for path in (job.folder / "subs").iterdir()) == [
        "clip1.vtt",
        "film.vtt",
        "long.vtt",
    ]
    assert (job.folder / "subs/clip1.vtt").read_text().endswith(f"\n{BLUE}\n\n")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return toy_cache(tmp_path_factory.mktemp("toy"))


def test_shards_fill_one_table_and_a_rerun_does_nothing(cache, tmp_path):
    to, sizes = tmp_path / "out.jsonl", []
    for index in range(2):
        sizes.append(len(caption(TOY_RUN, cache=cache, to=to, shard=(index, 2)).captions))
        assert len(rows(to)) == sum(sizes)
    assert min(sizes) > 0 and [(row["id"], row["caption"]) for row in rows(to)] == [
        (each, truth(each)) for each in sorted(toy_splits())
    ]
    written = to.read_bytes()
    to.unlink()
    result = call(main, TOY_RUN, "--cache", cache, "--to", to)
    assert f"Already captioned: {sum(sizes)} of {sum(sizes)}" in result.err and to.read_bytes() == written


def test_a_file_that_the_job_did_not_write_is_never_replaced_unasked(cache, tmp_path):
    (to := tmp_path / "out.csv").write_text("my own captions")
    arguments = TOY_RUN, "--cache", cache, "--to", to
    result = call(main, *arguments)
    assert result.status == 2 and "--overwrite" in result.err and list(tmp_path.iterdir()) == [to]
    assert call(main, *arguments, "--overwrite").status == 0 and truth("000") in to.read_text()
    assert call(main, *arguments, "--beam", 2).status == 2
    to.write_text("corrected by hand")
    assert "was edited" in call(main, *arguments).err and to.read_text() == "corrected by hand"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--to", "a.txt"], "must end in .jsonl"),
        (["--to", "nowhere/a.csv"], "no folder"),
        (["--to", "a.srt", "--n-best", 2], "one caption a shot"),
        (["--shots", "--explain", "pages"], "cannot go with --shots"),
        (["--shard", "2/2"], "numbered from 0"),
        (["--workers", 0], "workers must be"),
    ],
)
def test_unusable_arguments_are_exit_2(arguments, message):
    result = call(main, RUN, CLIPS[0], *arguments)
    assert (result.status, result.out) == (2, "") and message in result.err


@given(st.lists(st.integers(0, 5)), st.integers(0, 3000), st.integers(0, 3000))
def test_the_journal_gives_only_true_shots_whatever_was_lost_or_repeated(tmp_path_factory, order, cut, flip):
    folder, true = (
        tmp_path_factory.mktemp("journal"),
        [Shot(at, at + 1, "ok", str(at), -1.0) for at in range(6)],
    )
    journal = Journal(folder, "model")
    for number in (0, *order):
        journal.add(Progress("a", None, "stamp", number, [true[number]]))
    assert Journal(folder, "model").videos == journal.videos and not Journal(folder, "another").videos
    (file,) = folder.iterdir()
    data = bytearray(file.read_bytes())
    data[flip % len(data)] ^= 1
    file.write_bytes(data[: len(data) - cut % len(data)])
    for video in (*journal.videos.values(), *Journal(folder, "model").videos.values()):
        assert video.shots == true[: len(video.shots)]
