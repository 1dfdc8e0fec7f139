"""Recipes from end to end, on a toy corpus."""

import json
import shutil
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.jobs import call, snapshot, wait_until
from support.toy_corpus import add_captions, small, toy_cache, write_config
from vidcap.artifacts import InputError
from vidcap.pipelines import train, train_recipe
from vidcap.pipelines.commands.train import main
from vidcap.pipelines.experiments import running, worker
from vidcap.pipelines.workers.settings import JobSettings
from vidcap.pipelines.workers.source_version import source_version
from vidcap.pipelines.workers.supervisor import end_job

CONFIG = small(train={"epochs": 3})
RECIPE = """
seeds = [0, 1]
features = ["looks", "moves"]
published_videos = { test = 670 }

[[rows]]
label = "half"
model = "mp-lstm"
features = "looks"

[[rows]]
model = "tdconved"
published = { CIDEr = 76.4 }

[[rows]]
init = "tdconved"
settings.train.self_critical = true

[[rows]]
label = "lacking"
model = "ta"
features = "vgg19"
published = { CIDEr = 56.1 }

[[rows]]
label = "theirs"
published = { METEOR = 33.4 }
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return toy_cache(tmp_path_factory.mktemp("toy"))


def run(cache, folder, text=RECIPE, **options):
    (folder / "mine.toml").write_text(text)
    options = {"out": folder / "runs", "config": CONFIG, "meteor": False} | options
    return train_recipe(cache, folder / "mine.toml", **options)


@pytest.fixture(scope="module")
def done(cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("done")
    return folder, run(cache, folder)


def read(path):
    return json.loads(path.read_text())


def test_the_table_sums_up_the_runs_and_quotes_the_rest(done):
    _, compared = done
    half, whole, quoted, tuned, lacking, theirs = compared.lines
    ciders = [100 * read(each / "metrics.json")["test"]["CIDEr"] for each in whole.runs]
    assert whole.means["CIDEr"] == pytest.approx(statistics.mean(ciders))
    assert whole.spreads["CIDEr"] == pytest.approx(statistics.stdev(ciders))
    difference, low, high = whole.differences["CIDEr"]
    assert low < difference == whole.means["CIDEr"] - half.means["CIDEr"] < high
    assert [each.baseline for each in (half, whole, tuned)] == [None, "half", "tdconved"]
    assert [(each.runs, each.means) for each in (quoted, lacking, theirs)] == [
        ([], {"CIDEr": 76.4}),
        ([], {"CIDEr": 56.1}),
        ([], {"METEOR": 33.4}),
    ]
    assert [read(each / "run.json")["settings"]["train"]["seed"] for each in tuned.runs] == [0, 1]
    assert len({read(each / "run.json")["init"] for each in tuned.runs}) == 2
    assert "Not comparable: the published figures are of 670 test videos, and ours of 6" in compared.text
    assert [path.name for path in compared.files] == ["mine-test.md", "mine-test.csv", "mine-test.tex"]


def test_a_row_is_the_run_that_train_makes(cache, done, tmp_path):
    train(cache, out=tmp_path, features=["looks", "moves"], config=CONFIG, seed=1, meteor=False)
    assert read(tmp_path / "run.json") == read(done[1].lines[1].runs[1] / "run.json")


def test_the_command_skips_what_is_finished_and_can_show_validation_alone(cache, done, tmp_path):
    folder, compared = done
    before, config = snapshot(folder, "*.json"), write_config(tmp_path / "small.toml", CONFIG)
    command = (cache, "--recipe", folder / "mine.toml", "--out", folder / "runs", "--config", config)
    again, val = (call(main, *command, "--no-meteor", *more) for more in ((), ("--split", "val")))
    assert (again.status, again.out) == (0, compared.text + "\n")
    assert "6 runs: 6 finished, 0 to do" in again.err and '"lacking" is only quoted' in again.err
    assert "6 val videos" in val.out and "published" not in val.out
    assert snapshot(folder, "*.json") == before


def test_other_settings_or_captions_make_new_runs_and_a_new_label_does_not(cache, done, tmp_path):
    shutil.copytree(done[0] / "runs", tmp_path / "runs")
    moved, before = shutil.copytree(cache, tmp_path / "cache"), snapshot(tmp_path / "runs", "*.json")
    text = '[[rows]]\nlabel = "renamed"\nmodel = "mp-lstm"\nfeatures = "looks"'

    def folder(**options):
        return run(moved, tmp_path, text, seed=0, **options).lines[0].runs[0].relative_to(tmp_path)

    assert (same := folder()) == done[1].lines[0].runs[0].relative_to(done[0])
    shorter = folder(epochs=1)
    add_captions(moved, [("000", "a corrected caption", "train")])
    assert len({same, shorter, folder(epochs=1)}) == 3
    assert before.items() <= snapshot(tmp_path / "runs", "*.json").items()


def test_a_run_that_fails_takes_only_its_continuation_with_it(cache, tmp_path):
    (tmp_path / "r.toml").write_text(
        'seeds = [0]\nfeatures = "looks"\nsettings.model.width = 8\n'
        '[[rows]]\nmodel = "tdconved"\nsettings.train.learning_rate = 1e30\n'
        '[[rows]]\ninit = "tdconved"\n[[rows]]\nmodel = "mp-lstm"'
    )
    result = call(
        main, cache, "--recipe", tmp_path / "r.toml", "--out", tmp_path, "--epochs", 2, "--no-meteor"
    )
    assert result.status == 1
    assert "training diverged" in result.err and "the run that it starts from failed" in result.err
    assert "mp-lstm  1 seed" in result.out and '"tdconved" lacks 1 run' in result.out


def test_what_cannot_run_is_refused_before_any_training(cache, tmp_path):
    with pytest.raises(InputError, match=r'(?s)"tsa-ed" cannot run: .*vidcap-extract'):
        run(cache, tmp_path, 'features = "looks"\n[[rows]]\nmodel = ["tsa-ed"]', config=None)
    with pytest.raises(InputError, match=r"no row can run.*vgg19"):
        train_recipe(cache, "tdconved-msvd", out=tmp_path / "runs")
    assert not (tmp_path / "runs").exists()
    for flags in (["--recipe", "clips-800", "--model", "ta"], ["--out", tmp_path, "--workers", 2], []):
        result = call(main, cache, *flags)
        assert result.status == 2 and "--recipe" in result.err


def test_a_dask_cluster_finishes_what_is_left_as_this_process_would(cache, done, job):
    shutil.copytree(done[0] / "runs", job.folder / "runs")
    local = done[1].lines[3].runs[1]
    shutil.rmtree(remote := job.folder / local.relative_to(done[0]))
    job.start_scheduler(), job.start_worker("only")
    compared = run(cache, job.folder, scheduler=job.address)
    assert compared.text == done[1].text
    assert read(remote / "run.json")["init"] == read(local / "run.json")["init"]
    assert "Epoch 3/3" in (remote / "train.log").read_text()


def test_local_workers_take_runs_side_by_side_and_report_a_failure(cache, tmp_path, monkeypatch):
    both = threading.Barrier(2, timeout=60)

    def train_in_child(job, arguments):
        both.wait()
        return f"seed {arguments['seed']} had {job.settings.threads} threads"

    monkeypatch.setattr(running, "train_in_child", train_in_child)
    monkeypatch.setattr(running, "usable_cores", lambda: 6)
    failed = run(
        cache, tmp_path, 'seeds = [3, 4]\n[[rows]]\nmodel = "ta"', features="looks", workers=2
    ).failed
    assert sorted(failed.values()) == ["seed 3 had 3 threads", "seed 4 had 3 threads"]


def test_a_stopped_job_ends_its_child_which_keeps_its_last_epoch(cache, tmp_path):
    job = worker.TrainingJob(JobSettings(threads=1), source_version())
    config = small(train={"epochs": 10_000, "patience": 0})
    arguments = {"cache": str(cache), "out": str(tmp_path), "features": "looks", "config": config}
    assert "does not see" in worker.train_in_child(job, arguments | {"cache": str(tmp_path / "none")})
    assert "runs vidcap" in worker.train_in_child(worker.TrainingJob(JobSettings(), "0.0.1"), arguments)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(worker.train_in_child, job, arguments)
        try:
            wait_until(lambda: future.done() or (tmp_path / "checkpoint.safetensors").exists())
        finally:
            end_job(job.id)
        assert future.result(60) == "it was stopped"
    assert (tmp_path / "checkpoint.safetensors").exists() and not (tmp_path / "run.json").exists()


def test_a_file_of_predictions_is_scored_and_compared_like_a_run(cache, done, tmp_path, monkeypatch):
    shutil.copytree(done[0] / "runs", tmp_path / "runs")
    half = done[1].lines[0].runs[0]
    theirs = [each | {"image_id": f"{each['image_id']}.mp4"} for each in read(half / "predictions-test.json")]
    (tmp_path / "theirs.json").write_text(
        json.dumps([*theirs, {"image_id": "elsewhere", "caption": "a cat"}])
    )
    (tmp_path / "part.json").write_text(json.dumps(theirs[1:]))
    monkeypatch.setenv("THERE", str(tmp_path))

    def table(row, **options):
        text = f'[[rows]]\nmodel = "mp-lstm"\nfeatures = "looks"\n[[rows]]\n{row}'
        return run(cache, tmp_path, text, seed=0, **options)

    for file in ("theirs.json", "$THERE/theirs.json"):
        ours, given = (compared := table(f'predictions = "{file}"')).lines
        assert given.means.items() <= ours.means.items() and "CIDEr" in given.means
        assert given.differences["ROUGE_L"] == (0, 0, 0) and "theirs   predictions" in compared.text
    assert len(table('predictions = "theirs.json"', split="val").lines) == 1
    assert table('predictions = "$UNSET/x.json"\npublished = { CIDEr = 1 }').lines[1].means == {"CIDEr": 1}
    for row, cause in (
        ('"part.json"', "lacks 1 test video"),
        ('"theirs.json"\nmodel = "ta"', "leave out its model"),
    ):
        with pytest.raises(InputError, match=cause):
            table(f"predictions = {row}")
