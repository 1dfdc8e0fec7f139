"""The process that holds a GPU for a machine's children."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from support.hosted import Sums
from support.jobs import wait_until
from support.networks import save_seeded
from support.toy_corpus import add_captions
from vidcap.artifacts import InputError, VideoError, open_features
from vidcap.pipelines import caption, extract, train
from vidcap.pipelines.workers import resources
from vidcap.pipelines.workers.gpu_host import GpuHost
from vidcap.pipelines.workers.settings import JobSettings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CUDA and its host are for Linux")


@pytest.fixture
def line(monkeypatch):
    """Makes lines to the hosts of one job, which end when those are dropped."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    job = Sums(JobSettings(stall_seconds=3))
    return lambda gpu="first": GpuHost(job, 0, gpu)


def test_calls_that_wait_together_share_a_batch_and_a_bad_one_fails_alone(line, tmp_path):
    def together(*calls):
        with ThreadPoolExecutor(8) as pool:
            pool.submit(line().call, "hold", (tmp_path / "gate",), [], loads=True)
            wait_until((tmp_path / "gate").exists)
            futures = [
                pool.submit(line().call, "times", (factor,), items, loads=True) for factor, items in calls
            ]
            time.sleep(1)
            (tmp_path / "gate").unlink()
        return [
            type(each.exception()) if each.exception() else [x[:2] for x in each.result()] for each in futures
        ]

    assert together((2, [1, 2]), (3, [5]), (2, [3])) == [[(2, 3), (4, 3)], [(15, 1)], [(6, 3)]]
    assert together((2, [1]), (2, [None]), (2, [3])) == [[(2, 1)], VideoError, [(6, 1)]]


def test_each_gpu_has_one_host_which_ends_with_its_last_child(line):
    lines = [line(gpu) for gpu in ("first", "first", "first", "second")]
    with ThreadPoolExecutor(4) as pool:
        hosts = list(pool.map(lambda each: each.call("times", (1,), [1])[0][2], lines))
    assert len(set(hosts[:3])) == 1 and hosts[3] != hosts[0]
    del lines[:2]
    assert lines[0].call("times", (1,), [1])[0][2] == hosts[0]
    processes = list(map(psutil.Process, set(hosts)))
    lines.clear()
    assert not psutil.wait_procs(processes, 10)[1]


@pytest.mark.parametrize("fault", ["crash", "hold", "no_such_method"])
def test_a_host_that_fails_is_replaced_and_costs_only_the_guilty_call(line, tmp_path, fault):
    guilty, innocent = line(), line()
    before = innocent.call("times", (2,), [4])
    with pytest.raises(RuntimeError, match="GPU"):
        guilty.call(fault, (tmp_path / "gate",) * (fault == "hold"), [])
    after = innocent.call("times", (2,), [4])
    assert after[0][:2] == (8, 1) and after != before


def test_another_users_socket_is_sent_nothing(line, monkeypatch):
    (ours := line()).call("times", (1,), [])
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    with pytest.raises(InputError, match="another user"):
        line().call("times", (1,), [])
    assert ours.call("times", (3,), [2])[0][0] == 6


def test_one_gpu_leaves_every_core_a_worker(monkeypatch):
    monkeypatch.setattr(resources, "usable_cores", lambda: 64)
    monkeypatch.setattr(resources, "usable_memory_bytes", lambda: 64 * 2**30)
    monkeypatch.setattr(resources, "worker_devices", lambda device, count: ["cuda:0"] * count)
    assert resources.fit(JobSettings(), ["vgg19", "c3d"], "auto", 1000).workers == 64


@pytest.mark.gpu
@pytest.mark.accept
def test_hosted_networks_give_the_features_and_captions_of_the_cpu(job):
    job.use_real_networks()
    job.add("a", "b", "c")
    weights = {"resnet18": save_seeded("resnet18", job.folder)}
    options = {
        "features": ["resnet18"],
        "frames": 3,
        "precision": "fp32",
        "weights": weights,
        "trajectories": True,
    }
    extract(job.videos, job.folder / "plain", device="cpu", workers=1, **options)
    if not torch.cuda.is_available():
        job.fault("hosted")
    device = "cuda:0" if torch.cuda.is_available() else "cpu"
    assert not extract(job.videos, job.cache, device=device, workers=2, **options).failed
    assert len(job.loads) == 2, "once in the first job's child, and once in the second's host"
    plain, hosted = (open_features(each, "resnet18") for each in (job.folder / "plain", job.cache))
    for name in "abc":
        np.testing.assert_allclose(hosted[name], plain[name], atol=1e-3 * plain[name].max())

    add_captions(job.cache, [(name, f"clip {name}", "train") for name in "abc"])
    small = {"model": {"embedding_width": 8, "lstm_width": 8, "attention_width": 8}}
    run = train(
        job.cache, model="tsa-ed-flat", out=job.folder / "run", epochs=2, config=small, device=device
    ).run
    raw = caption(run, job.videos, weights=weights, device=device, workers=2, explain=job.folder / "pages")
    cached = caption(run, cache=job.cache, device="cpu")
    assert raw.captions == cached.captions and len(raw.pages) == 3 and len(job.loads) == 3
    assert [raw.scored[each].score for each in "abc"] == pytest.approx(
        [cached.scored[each].score for each in "abc"], abs=1e-3
    )
    wait_until(lambda: not job.processes())
