"""`vidcap-cache verify` and `remove`."""

import subprocess
import sys

import pytest

from support.jobs import snapshot, vidcap_cache
from vidcap.artifacts import CacheError, open_features
from vidcap.artifacts.files import temporary_path


@pytest.fixture
def job(job):
    job.add("a", "b", "c")
    (job.folder / "captions.txt").write_text("a the first\nb the second\n")
    job.flags = ("--captions", job.folder / "captions.txt", "--workers", 1)
    assert job.extract(*job.flags).status == 0
    return job


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def test_verify_finds_each_kind_of_damage_and_extraction_repairs_it(job):
    job.add("d", "e")
    job.extract(*job.flags)
    flipped, cut, emptied, swapped, sound = job.artifacts()
    flip_a_bit(flipped)
    cut.write_bytes(cut.read_bytes()[:-100])
    emptied.write_bytes(b"")
    swapped.write_bytes(sound.read_bytes())
    with pytest.raises(CacheError, match="vidcap-cache verify"):
        dict(open_features(job.cache, "resnet18"))
    for _ in range(2):  # it stays a problem until it is repaired
        result = vidcap_cache("verify", job.cache)
        assert result.status == 1 and result.out.count(": damaged. Extract again.") == 4
    job.assert_finishes(*job.flags)


@pytest.mark.parametrize("pattern", ["manifests/*", "captions/*", "artifacts/*/variant.json"])
def test_damaged_bookkeeping_is_repaired_without_computing(job, pattern):
    before = job.info()
    path = sorted(job.cache.glob(pattern))[1 if pattern == "manifests/*" else 0]
    path.write_bytes(b"\xff\0" + path.read_bytes()[2:])
    assert [vidcap_cache("verify", job.cache).status for _ in range(2)] == [1, 1]
    job.assert_finishes(*job.flags)
    assert all(job.info()[key] == before[key] for key in ("videos", "captions", "variants"))


def test_remove_shows_first_and_then_takes_only_what_was_named(job):
    (job.videos / "twin.mp4").write_bytes((job.videos / "b.mp4").read_bytes())
    job.extract(*job.flags)
    files = snapshot(job.cache)
    shown = vidcap_cache("remove", job.cache, "--videos", "a", "b")
    assert "2 videos (a, b): 1 file" in shown.out and "--yes" in shown.out and snapshot(job.cache) == files
    assert vidcap_cache("remove", job.cache, "--videos", "a", "b", "--yes").status == 0
    assert list(dict(open_features(job.cache, "resnet18"))) == ["c", "twin"] == list(job.statuses())
    assert job.info()["captions"]["videos"] == 2
    vidcap_cache("remove", job.cache, "--captions", "a", "--yes")
    assert job.info()["captions"]["videos"] == 1


def test_remove_takes_one_variant_and_never_guesses(job):
    label = job.extract("--frames", 2).out.split("Features: ")[1].strip()
    for flags, complaint in [(("--features", "resnet18"), "2 variants"), (("--videos", "a.mp4"), 'mean "a"')]:
        result = vidcap_cache("remove", job.cache, *flags, "--yes")
        assert result.status == 2 and complaint in result.err
    vidcap_cache("remove", job.cache, "--variants", label, "--yes")
    assert len(list((job.cache / "artifacts").iterdir())) == 1
    job.assert_whole()


def test_remove_clears_leftovers_but_not_a_running_writers_file(job):
    job.add("a")
    job.extract(*job.flags)
    [folder] = (job.cache / "artifacts").iterdir()
    script = "import pathlib, vidcap.artifacts.files as f; f.temporary_path(pathlib.Path()).touch()"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    (running := temporary_path(folder)).touch()
    assert "leftovers: 1 file" in vidcap_cache("remove", job.cache, "--yes").out
    assert list(folder.glob(".*.tmp")) == [running] and len(job.artifacts()) == 4
    vidcap_cache("remove", job.cache, "--unused", "--yes")
    assert len(job.artifacts()) == 3
    job.assert_whole()
