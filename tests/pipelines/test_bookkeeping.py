"""Damage to a cache's or a run's own files is harmless or reported, and removal takes nothing in use."""

import json
import logging
import random
import shutil

import numpy as np
import pytest

from support.fuzzing import flipped_or_cut
from support.jobs import call, vidcap_cache
from support.toy_corpus import add_captions, small, toy_cache, toy_splits
from vidcap.artifacts import CacheError, VidcapError, open_features
from vidcap.artifacts.cache import Cache
from vidcap.pipelines import caption, open_dataset, train
from vidcap.pipelines.commands.caption import main as caption_main
from vidcap.pipelines.runs.folder import RunFolder


def import_ones(cache, value):
    np.savez(cache.parent / "new.npz", **{"000": np.full((4, 3), value)})
    assert vidcap_cache("import", cache, cache.parent / "new.npz", "--name", "looks").status == 0


@pytest.fixture
def cache(tmp_path):
    cache = toy_cache(tmp_path, toy_splits(2, 1, 1), names=["looks"])
    import_ones(cache, 1)
    add_captions(cache, [("000", "corrected", "train")])
    return cache


def test_a_thousand_flips_and_cuts_are_each_harmless_or_reported(cache, tmp_path, caplog):
    train(cache, model="mp-lstm", out=(run := tmp_path / "run"), epochs=1, config=small(), meteor=False)

    def of_cache():
        return [
            (id_, each.features.tolist(), each.captions, each.split)
            for id_, each in open_dataset(cache).items()
        ]

    def of_run():
        about, weights = (folder := RunFolder(run)).read()
        stored = folder.read_split(), folder.read_metrics(), *map(folder.read_predictions, ("val", "test"))
        return (
            about.to_json(),
            about.tokenizer.to_json(),
            [each.tolist() for each in weights.values()],
            stored,
        )

    files = [
        (path, read) for root, read in ((cache, of_cache), (run, of_run)) for path in sorted(root.rglob("*"))
    ]
    files = [(path, read) for path, read in files if path.is_file() and path.stat().st_size]
    right, draw, reported = {read: read() for read in (of_cache, of_run)}, random.Random(0), 0
    for _ in range(1000):
        path, read = draw.choice(files)
        path.write_bytes(flipped_or_cut(whole := path.read_bytes(), draw))
        caplog.clear()
        try:
            assert read() == right[read] or "damaged" in caplog.text, path
        except VidcapError:
            reported += 1
        path.write_bytes(whole)
    assert reported > 500


@pytest.mark.parametrize("folder", ["manifests", "captions"])
@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_a_lost_file_never_brings_back_older_data_in_silence(cache, caplog, folder, damage):
    damage(max((cache / folder).iterdir()))
    with pytest.raises(CacheError, match="verify"):
        open_dataset(cache)
    assert vidcap_cache("verify", cache).status == 1
    import_ones(cache, 1)
    add_captions(cache, [("001", "another", "train")])
    caplog.clear()
    open_dataset(cache)
    assert "may be older" in caplog.text and vidcap_cache("verify", cache).status == 1

    toy_cache(cache.parent, toy_splits(2, 1, 1), names=["looks"])
    caplog.clear()
    open_dataset(cache)
    assert max((each.levelno for each in caplog.records), default=0) < logging.WARNING
    assert vidcap_cache("verify", cache).status == 0


def test_verify_finds_missing_artifacts_and_extraction_mends_them(job):
    job.add("a", "b")
    job.extract("--workers", 1)
    min(job.artifacts()).unlink()
    result = vidcap_cache("verify", job.cache)
    assert result.status == 1 and "missing, as from a partial copy" in result.out
    job.assert_finishes("--workers", 1)
    shutil.rmtree(next((job.cache / "artifacts").iterdir()))
    assert vidcap_cache("verify", job.cache).status == 1


def test_remove_spares_what_a_running_import_has_stored(cache, monkeypatch):
    real = Cache.store

    def store_and_remove(*arguments):
        real(*arguments)
        assert "artifacts of no video: 1 file" in vidcap_cache("remove", cache, "--unused", "--yes").out

    monkeypatch.setattr(Cache, "store", store_and_remove)
    import_ones(cache, 2)
    assert open_features(cache, "looks")["000"].min() == 2


def test_a_rerun_needs_no_writing(job, monkeypatch):
    job.add("a")
    job.extract("--workers", 1)
    (job.videos / "a.mp4").touch()

    def read_only(*arguments, **keywords):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("vidcap.artifacts.cache.write_atomically", read_only)
    assert job.extract().status == 0


@pytest.mark.parametrize(
    ("file", "edit"),
    [
        ("run.json", lambda about: about["sizes"].update(rows=-1)),
        ("run.json", lambda about: about["recipe"].update(features=[])),
        ("run.json", lambda about: about["recipe"]["features"][0].update(kind="features")),
        ("vocabulary.json", lambda words: words.reverse()),
    ],
)
def test_an_edited_run_is_exit_2(cache, tmp_path, file, edit):
    train(cache, model="mp-lstm", out=(run := tmp_path / "run"), epochs=1, config=small(), meteor=False)
    assert caption(run, cache=cache).captions
    edit(values := json.loads((run / file).read_text()))
    (run / file).write_text(json.dumps(values))
    result = call(caption_main, run, "--cache", cache)
    assert result.status == 2 and file in result.err
