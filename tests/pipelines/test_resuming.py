"""Whatever stops a training, nothing finished is lost, and the same command ends with the same run."""

import errno
import math
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import safetensors.torch

from support.toy_corpus import add_captions, small, toy_cache, write_config
from vidcap.artifacts import InputError, VidcapError
from vidcap.captioners.models.tdconved.model import TdConvEd
from vidcap.pipelines import caption, train
from vidcap.pipelines.runs import folder as runs
from vidcap.pipelines.training import fitting

CONFIG = small(model={"dropout": 0.2, "feature_dropout": 0.2}, train={"epochs": 4, "patience": 0})
BATCHES, PASSES = 3, 2  # in an epoch, and over a batch


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return toy_cache(tmp_path_factory.mktemp("toy"), names=["looks"])


@pytest.fixture(scope="module")
def whole(cache):
    return quick(cache, cache.parent / "whole").run


def quick(cache, out, **options):
    return train(cache, out=out, config=CONFIG, meteor=False, **options)


def contents(run):
    """All but the metrics and the report, which hold speeds."""
    timed = ("metrics.json", "report.html")
    return {each.name: each.name in timed or each.read_bytes() for each in run.iterdir()}


def ctrl_c(loss):
    raise KeyboardInterrupt


def stopped(cache, out, *, epoch=3, by=ctrl_c, raises=KeyboardInterrupt, **options):
    """Train until `by(loss)` takes the place of the last loss of an epoch's second batch."""
    real, passes = TdConvEd.loss, []

    def loss(model, *given):
        passes.extend([given] * model.training)
        result = real(model, *given)
        return by(result) if len(passes) == ((epoch - 1) * BATCHES + 2) * PASSES else result

    with pytest.MonkeyPatch.context() as patch, pytest.raises(raises) as caught:
        patch.setattr(TdConvEd, "loss", loss)
        quick(cache, out, **options)
    return str(caught.value)


@pytest.mark.parametrize("share", [1e-9, math.inf], ids=["slow disk", "fast disk"])
def test_an_interrupted_run_continues_exactly(cache, whole, tmp_path, caplog, monkeypatch, share):
    monkeypatch.setattr(fitting, "_CHECKPOINT_SHARE", share)
    stopped(cache, tmp_path)
    caplog.clear()
    assert quick(cache, tmp_path).epochs == 4
    errors = caplog.text
    assert "Continuing after epoch 2" in errors and "Epoch 2/4" not in errors
    assert contents(tmp_path) == contents(whole)


def test_a_killed_process_continues_exactly(cache, whole, tmp_path, caplog):
    run, config = tmp_path / "run", write_config(tmp_path / "small.toml", CONFIG)
    # It waits after its first epoch, so the kill never comes too late.
    script = (
        "import sys; from vidcap.pipelines.training import fitting;"
        "from vidcap.pipelines.commands.train import main;"
        "fitting.is_done = lambda history, _: history and input('waiting\\n'); main()"
    )
    command = [sys.executable, "-c", script, str(cache), "--out", str(run), "--config", str(config)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"waiting\n"
            with pytest.raises(InputError, match="another training"):
                quick(cache, run, overwrite=True)
        finally:
            process.kill()
    (run / ".00000000-0-0.tmp").touch()
    os.utime(run / ".00000000-0-0.tmp", (0, 0))
    quick(cache, run)
    assert "Continuing after epoch 1" in caplog.text
    assert contents(run) == contents(whole)


def test_nan_stops_with_its_cause_and_keeps_a_usable_checkpoint(cache, tmp_path, caplog):
    message = stopped(
        cache,
        tmp_path / "nan",
        by=lambda loss: replace(loss, captions=loss.captions * math.nan),
        raises=VidcapError,
    )
    assert "the loss is nan in batch 2 of epoch 3" in message and "Epoch 2 is kept" in message
    two_epochs = quick(cache, tmp_path / "two", epochs=2).run
    assert caption(tmp_path / "nan", cache=cache) == caption(two_epochs, cache=cache)
    assert "is unfinished" in caplog.text


def test_a_huge_learning_rate_is_reported_as_divergence(cache, tmp_path):
    with pytest.raises(VidcapError, match=r"diverged.*learning_rate under 1e\+30"):
        train(cache, out=tmp_path, config=small(train={"learning_rate": 1e30}))


@pytest.mark.parametrize("failing", ["write_atomically", "save_file"])
def test_a_full_disk_keeps_the_checkpoint(cache, whole, tmp_path, failing):
    def full(*given):
        raise OSError(errno.ENOSPC, "No space left on device")

    stopped(cache, tmp_path)
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(VidcapError, match=r"No space.*checkpoint is kept"),
    ):
        patch.setattr(runs if hasattr(runs, failing) else safetensors.torch, failing, full)
        quick(cache, tmp_path)
    quick(cache, tmp_path)
    assert contents(tmp_path) == contents(whole)


def test_other_settings_or_data_never_continue_a_run(cache, whole, tmp_path):
    run, copy = tmp_path / "run", shutil.copytree(cache, tmp_path / "cache")
    stopped(cache, run, seed=5)
    before = contents(run)
    with pytest.raises(InputError, match=r"seed was 5.*--overwrite"):
        quick(cache, run)
    with pytest.raises(InputError, match="the model was tdconved"):
        quick(cache, run, seed=5, model="tdconved-1")
    add_captions(copy, [("000", "a dog runs outside", "train")])
    with pytest.raises(InputError, match="captions, split or features were different"):
        quick(copy, run, seed=5)
    assert contents(run) == before
    quick(cache, run, overwrite=True)
    assert contents(run) == contents(whole)


def test_an_unfinished_run_takes_more_epochs_and_a_moved_cache(cache, whole, tmp_path, caplog):
    stopped(cache, tmp_path / "run", epochs=3)
    quick(shutil.copytree(cache, tmp_path / "moved"), tmp_path / "run")
    assert "Continuing after epoch 2" in caplog.text
    assert contents(tmp_path / "run") == contents(whole)


def test_a_damaged_checkpoint_is_named(cache, tmp_path):
    (tmp_path / "checkpoint.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match=r"checkpoint.safetensors cannot be used.*--overwrite"):
        quick(cache, tmp_path)
    assert quick(cache, tmp_path, epochs=1, overwrite=True).epochs == 1


def test_a_finished_run_is_replaced_only_when_asked_and_only_by_a_whole_one(cache, whole, tmp_path):
    run = shutil.copytree(whole, tmp_path / "run")
    (run / "notes.txt").write_text("mine")
    before = contents(run)
    with pytest.raises(InputError, match=r"finished run.*--overwrite"):
        quick(cache, run)
    stopped(cache, run, seed=1, overwrite=True)
    assert before.items() < contents(run).items()
    quick(cache, run, seed=1, overwrite=True)
    assert contents(run).keys() == before.keys()
    assert contents(run)["weights.safetensors"] != before["weights.safetensors"]


def test_other_things_at_the_place_are_left_alone(cache, tmp_path):
    (tmp_path / "metrics.json").write_text("mine")
    for out, message in (
        (tmp_path, "already holds"),
        (tmp_path / "metrics.json", "is a file"),
        (cache, "is a cache"),
    ):
        with pytest.raises(InputError, match=message):
            quick(cache, out)
    with pytest.raises(VidcapError, match="cannot write"):
        quick(cache, tmp_path / "metrics.json" / "run")
    assert (tmp_path / "metrics.json").read_text() == "mine"
