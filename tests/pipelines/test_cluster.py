import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from support.jobs import BIN, LOOPBACK, wait_until
from vidcap.artifacts import InputError
from vidcap.pipelines import extract
from vidcap.pipelines.sources import inventory
from vidcap.pipelines.sources.shards import Shard
from vidcap.pipelines.workers import clusters, resources
from vidcap.pipelines.workers.settings import JobSettings


def datasets(cache):
    found = {}
    for path in cache.rglob("*.h5"):
        with h5py.File(path) as file:
            found |= {(path.relative_to(cache), name): file[name][()] for name in file}
    return found


@pytest.mark.accept
def test_a_real_cluster_makes_the_artifacts_of_a_local_run(job):
    pytest.importorskip("en_core_web_sm")
    job.use_real_networks()
    job.add("a", "b", "c", "d")
    (job.folder / "captions.txt").write_text("a a number counts up\nb the bars change quickly\n")
    everything = ("--trajectories", "--transitions", "--captions", job.folder / "captions.txt", "--frames", 4)
    assert job.extract(*everything, "--workers", 1).status == 0
    local = datasets(job.cache)
    shutil.rmtree(job.cache)

    job.start_scheduler(), job.start_worker("first", nanny=True), job.start_worker("second")
    result = job.extract(*everything, "--scheduler", job.address)
    assert result.status == 0, result.err
    remote = datasets(job.cache)
    assert local.keys() == remote.keys()
    assert {"features", "points", "labels", "descriptors", "transitions"} <= {name for _, name in local}
    for key, array in local.items():
        np.testing.assert_array_equal(remote[key], array)
    assert len(job.loads) <= 1 + 2, "once in the local worker, and at most once in each of the others"
    assert not job.children()


def test_a_users_client_is_used_and_left_open(job):
    job.add("a", "b")
    job.start_scheduler(), job.start_worker("only")
    with Client(job.address, set_as_default=False) as client:
        summary = extract(job.videos, job.cache, features="resnet18", client=client)
        assert (summary.computed, summary.failed) == (2, {})
        assert client.submit(abs, -3).result() == 3
    job.assert_whole()


@pytest.fixture
def other_version(job):
    """The environment of a worker that reports another release."""
    about = job.folder / "other" / "vidcap-0.0.1.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: vidcap\nVersion: 0.0.1\n")
    return {**os.environ, "PYTHONPATH": f"{about.parent}{os.pathsep}{os.environ['PYTHONPATH']}"}


def test_a_worker_of_another_version_is_named_before_any_work(job, other_version):
    job.add("a")
    job.start_scheduler(), job.start_worker("good"), job.start_worker("stale", env=other_version)
    result = job.extract("--scheduler", job.address)
    assert result.status == 2 and not job.decodes
    assert "worker stale at tcp://127.0.0.1" in result.err and "it runs vidcap 0.0.1" in result.err
    assert "worker good" not in result.err


def test_an_unfit_worker_that_joins_later_gets_no_work(job, other_version):
    job.add("a", "b", "c", "d", "e")
    job.start_scheduler(), job.start_worker("good")
    gate = job.fault("a.wait")
    client = job.start("--scheduler", job.address)
    wait_until(lambda: "a" in job.decodes)
    job.start_worker("stale", env=other_version)
    wait_until(lambda: "It gets no work" in client.output())
    gate.unlink()
    assert client.wait(90) == 0 and len(job.loads) == 1
    job.assert_whole()


def test_a_worker_that_cannot_load_its_models_is_left_out(job):
    job.add(*"abcdef")
    job.fault("slow")
    job.start_scheduler(), job.start_worker("full", env=os.environ | {"VIDCAP_TEST_NO_LOAD": "1"})
    alone = job.extract("--scheduler", job.address)
    assert alone.status == 2 and "as on a full node" in alone.err and "left out" not in alone.err
    job.start_worker("good")
    result = job.extract("--scheduler", job.address)
    assert result.status == 0 and result.err.count("left out") == 1 and "as on a full node" in result.err
    assert result.err.count("compute on") == 1
    job.assert_whole()


def test_a_local_child_that_cannot_load_its_models_is_left_out(job):
    job.add(*"abcd")
    job.fault("no.load")
    result = job.extract("--workers", 2)
    assert result.status == 0 and "left out" in result.err and "Computing on" in result.err
    job.assert_whole()


def test_a_shortage_of_gpu_memory_is_not_kept_as_a_refusal(job):
    job.add("a", "b")
    shortage = job.fault("a.short")
    result = job.extract("--workers", 1)
    assert result.status == 1 and "no memory left" in result.out + result.err
    shortage.unlink()
    job.assert_finishes("--workers", 1)


@pytest.mark.accept
def test_an_adaptive_cluster_grows_on_a_backlog_and_its_workers_do_the_hashing(job, monkeypatch):
    job.add(*(f"clip{number}" for number in range(60)), frames=2)
    job.fault("slow")
    monkeypatch.setattr(inventory, "path_hash", lambda *_: pytest.fail("the client read a video"))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp://", **loopback
    ) as cluster:
        adaptive = cluster.adapt(minimum=1, maximum=6, interval="0.2s")
        with Client(cluster, set_as_default=False) as client:
            assert extract(job.videos, job.cache, features="resnet18", client=client).computed == 60
            sizes = [each["n"] for _, each in adaptive.log if each["status"] == "up"]
            wait_until(lambda: not cluster.scheduler.tasks)
    assert max(sizes) == 6 and len(job.loads) >= 6


@pytest.mark.parametrize(
    ("hidden", "complaint"),
    [
        ("videos", "does not see the video"),
        ("cache", "does not see the cache"),
        ("weights", "no such weights"),
    ],
)
def test_a_worker_that_does_not_see_the_files_is_named(job, hidden, complaint):
    from vidcap.extractors.backbones.finding import find_weights

    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("hiding a folder from one process needs mount namespaces")
    job.add("a")
    job.cache.mkdir()
    weights = job.folder / "weights" / "resnet18.safetensors"
    weights.parent.mkdir()
    weights.symlink_to(find_weights("resnet18").path)
    job.start_scheduler()
    hide = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', job.folder / hidden]
    options = ["--name", "blind", "--no-nanny", "--no-dashboard"]
    job.spawn([*hide, BIN / "dask", "worker", job.address, *LOOPBACK, *options])
    result = job.extract("--scheduler", job.address, "--weights", f"resnet18={weights}")
    assert result.status == 2 and not job.decodes
    assert "worker blind" in result.err and complaint in result.err


def test_what_we_start_listens_on_loopback_only(job):
    job.add("a")
    job.fault("a.wait")
    job.start()
    wait_until(lambda: job.decodes)
    sockets = [each for process in job.processes() for each in process.net_connections("inet")]
    listening = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}


def test_a_scheduler_that_is_not_there(job, monkeypatch):
    monkeypatch.setattr(clusters, "_CONNECT_SECONDS", 0.5)
    job.add("a")
    scheduler = job.start_scheduler()
    scheduler.kill()
    scheduler.wait()
    for where, complaint in [
        (job.address, "cannot connect"),
        (job.folder / "none.json", "neither an address"),
    ]:
        result = job.extract("--scheduler", where)
        assert result.status == 2 and complaint in result.err


def test_shards_share_one_cache_and_repeat_nothing(job):
    names = [f"clip{number}" for number in range(9)]
    job.add(*names)
    captions = job.folder / "captions.txt"
    captions.write_text("".join(f"{name} it counts\n" for name in names))
    shards = [
        job.start("--shard", f"{index}/3", "--workers", 1, "--captions", captions) for index in range(3)
    ]
    assert [shard.wait(90) for shard in shards] == [0, 0, 0]
    assert sorted(job.decodes) == names
    about = job.info()
    assert about["captions"] == {"videos": 9, "sentences": 9}
    assert list(about["last_extraction"]) == ["0/3", "1/3", "2/3"]
    job.assert_finishes()


@pytest.mark.parametrize("text", ["3/3", "1", "a/b", "-1/2", "0/0"])
def test_a_wrong_shard(text):
    with pytest.raises(InputError, match="--shard"):
        Shard.parse(text)


@pytest.mark.parametrize(
    ("cores", "gigabytes", "settings", "tasks", "expected"),
    [
        (8, 64, JobSettings(), 100, (8, 1)),
        (8, 64, JobSettings(), 2, (2, 4)),
        (8, 0.5, JobSettings(), 100, (1, 4)),
        (8, 64, JobSettings(threads=2), 100, (4, 2)),
        (1, 64, JobSettings(threads=2), 100, (1, 2)),
        (8, 64, JobSettings(workers=3), 100, (3, 1)),
    ],
)
def test_workers_fit_the_machine(monkeypatch, cores, gigabytes, settings, tasks, expected):
    monkeypatch.setattr(resources, "usable_cores", lambda: cores)
    monkeypatch.setattr(resources, "usable_memory_bytes", lambda: int(gigabytes * 2**30))
    fitted = resources.fit(settings, ["resnet50"], "cpu", tasks)
    assert (fitted.workers, fitted.threads) == expected


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes")],
)
def test_the_memory_limit_of_an_enclosing_control_group_counts(tmp_path, line, file):
    for path, text in [("proc/self/cgroup", line), (f"sys/fs/cgroup/{file}", "4096")]:
        Path(tmp_path, path).parent.mkdir(parents=True)
        Path(tmp_path, path).write_text(f"{text}\n")
    assert resources.cgroup_memory_limits(tmp_path) == [4096]


def test_the_tls_settings_in_the_manual(job, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("making a certificate needs openssl")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=vidcap -keyout key.pem -out cert.pem"
    subprocess.run(request.split(), cwd=job.folder, check=True, capture_output=True)
    shutil.copy(job.folder / "cert.pem", job.folder / "ca.pem")
    manual = (Path(__file__).parents[2] / "docs" / "cluster.md").read_text()
    settings = manual.split("```yaml")[1].split("```")[0].replace("/home/me/dask", str(job.folder))
    (job.folder / "dask.yaml").write_text(settings)
    monkeypatch.setenv("DASK_CONFIG", str(job.folder / "dask.yaml"))
    job.add("a")
    assert (local := job.start()).wait(90) == 0, local.output()
    job.add("b")
    job.start_scheduler(), job.start_worker("only")
    assert job.address.startswith("tls://")
    assert (remote := job.start("--scheduler", job.scheduler_file)).wait(90) == 0, remote.output()
    job.assert_whole()


def test_our_own_cluster_takes_no_task_from_another_process():
    import psutil
    import requests

    from vidcap.pipelines.workers.clusters import local_cluster
    from vidcap.pipelines.workers.settings import JobSettings
    from vidcap.pipelines.workers.tasks import Job

    def listening():
        return {each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"}

    before = listening()
    with local_cluster(Job(JobSettings(workers=1))) as cluster, requests.Session() as session:
        session.trust_env = False
        assert cluster.client.submit(int, "7").result() == 7
        addresses = [cluster.client.scheduler.address, *cluster.workers()]
        assert all(each.startswith("inproc://") for each in addresses)
        for host, port in listening() - before:  # Dask's web servers, and nothing that speaks its protocol
            assert host == "127.0.0.1"
            for route in ("health", "json/identity.json", "api/v1"):
                assert session.get(f"http://{host}:{port}/{route}", timeout=5).status_code == 404
