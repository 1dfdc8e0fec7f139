"""After each of these, on real processes, the same command finishes the job and repeats nothing."""

import os
import resource
import signal
import subprocess
import time

import pytest

from support.jobs import vidcap_cache, wait_until

NAMES = ("a", "b", "c", "d", "e", "f")


@pytest.fixture
def job(job):
    job.add(*NAMES)
    return job


def start_until_stuck(job, *arguments):
    """A run that has stored some videos, and stands still in the middle of c."""
    gate = job.fault("c.wait")
    client = job.start(*arguments)
    wait_until(lambda: "c" in job.decodes and len(job.artifacts()) >= 2)
    return client, gate


def test_a_killed_client_leaves_no_process(job):
    job.fault("d.hang")
    client, gate = start_until_stuck(job, "--workers", 2)
    wait_until(lambda: "d" in job.decodes)
    client.kill()
    wait_until(lambda: not job.processes(), 10)
    assert "It has not finished" in vidcap_cache("info", job.cache).out
    assert {"c", "d"} <= set(job.info()["pending"])
    gate.unlink()
    job.fault("d.hang").unlink()
    job.assert_finishes("--workers", 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("remote", [False, True])
def test_a_stopped_run_ends_its_children_and_says_so(job, number, remote):
    arguments = ("--workers", 2)
    if remote:
        job.start_scheduler(), job.start_worker("only")
        arguments = ("--scheduler", job.address)
    gate = job.fault("c.wait")
    client = job.start(*arguments)
    wait_until(lambda: "c" in job.decodes and job.artifacts())
    os.killpg(client.pid, number)
    assert client.wait(30) == 128 + number  # benchmarks/soak.py measures how soon
    wait_until(lambda: not job.children(), 10)
    assert client.output().endswith("stopped: what was finished is kept\n")
    assert "Traceback" not in client.output()
    gate.unlink()
    job.assert_finishes(*arguments)


def test_a_killed_worker_costs_nothing(job):
    job.start_scheduler()
    workers = [job.start_worker("first"), job.start_worker("second")]
    client, gate = start_until_stuck(job, "--scheduler", job.address)
    stored = job.artifacts()
    for worker in workers:
        worker.kill()
    wait_until(lambda: not job.children(), 10)
    wait_until(lambda: "Waiting for one to join" in client.output())
    gate.unlink()
    job.start_worker("third")
    assert client.wait(90) == 0, client.output()
    assert stored.items() <= job.artifacts().items()
    job.assert_finishes("--scheduler", job.address)


def test_a_killed_scheduler_is_an_error_and_not_a_hang(job):
    scheduler = job.start_scheduler()
    worker = job.start_worker("only")
    client, gate = start_until_stuck(job, "--scheduler", job.scheduler_file)
    scheduler.kill()
    assert client.wait(90) == 2
    assert "the scheduler is gone" in client.output() and "Traceback" not in client.output()
    worker.kill()  # it would wait half a minute for its scheduler
    wait_until(lambda: not job.children())
    gate.unlink()
    job.start_scheduler(), job.start_worker("again")
    job.assert_finishes("--scheduler", job.scheduler_file)


def test_a_client_killed_beside_a_cluster_leaves_it_usable(job):
    job.start_scheduler(), job.start_worker("only")
    client, gate = start_until_stuck(job, "--scheduler", job.address)
    client.kill()
    client.wait()
    time.sleep(0.5)  # for the scheduler to take back the tasks that wait
    stored = job.artifacts()
    gate.unlink()
    wait_until(lambda: len(job.artifacts()) > len(stored))
    job.assert_finishes("--scheduler", job.address)
    assert not job.children()


@pytest.mark.parametrize(
    ("fault", "settings", "cause"),
    [
        ("c.hang", "timeout_seconds = 4", "time limit of 4 s"),
        ("c.hang", "stall_seconds = 4", "no frame came for 4 s"),
        ("c.crash", "", "crashed with signal 11"),
        ("c.raise", "", "ZeroDivisionError"),
    ],
)
def test_a_bad_video_costs_only_itself(job, fault, settings, cause):
    config = job.folder / "job.toml"
    config.write_text(f"[job]\n{settings}\n")
    fault = job.fault(fault)
    result = job.extract("--workers", 1, "--config", config)
    assert result.status == 1 and cause in result.out
    assert job.statuses() == {name: "failed" if name == "c" else "ok" for name in NAMES}
    assert cause in vidcap_cache("info", job.cache).out
    assert [name for name in job.decodes if name != "c"] == sorted(set(NAMES) - {"c"})
    fault.unlink()
    job.assert_finishes("--workers", 1, "--config", config)


def test_a_video_that_takes_the_whole_worker_down_is_found(job):
    job.start_scheduler(), job.start_worker("restarted", nanny=True)
    fault = job.fault("c.kill")
    client = job.start("--scheduler", job.address)
    assert client.wait(240) == 1
    assert "c: the Dask worker died" in client.output() and "Traceback" not in client.output()
    assert job.statuses() == {name: "failed" if name == "c" else "ok" for name in NAMES}
    fault.unlink()
    job.assert_finishes("--scheduler", job.address)


def test_a_stray_kill_of_a_child_blames_no_video(job):
    client, gate = start_until_stuck(job, "--workers", 1)
    [child] = job.children()
    child.kill()
    gate.unlink()
    assert client.wait(90) == 0
    job.assert_whole()


def test_a_full_disk(job):
    job.cache.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=100k", "tmpfs", job.cache]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("mounting a small file system needs root")
    try:
        client = job.start("--workers", 2)
        assert client.wait(90) == 2
        assert "No space left on device" in client.output() and "Traceback" not in client.output()
        assert 0 < len(job.artifacts()) < len(NAMES) and "failed" not in job.statuses().values()
        subprocess.run(["mount", "-o", "remount,size=10m", job.cache], check=True)
        job.assert_finishes("--workers", 2)
    finally:
        job.close()
        subprocess.run(["umount", "--lazy", job.cache], check=True)


def test_a_limit_on_file_sizes(job):
    client = job.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000)))
    assert client.wait(90) == 2
    assert "cannot write to the cache" in client.output() and "Traceback" not in client.output()
    job.assert_finishes()


def test_two_runs_at_once(job):
    gate = job.fault("a.wait")
    clients = [job.start("--workers", 1), job.start("--workers", 1)]
    wait_until(lambda: job.decodes.count("a") == 2)
    clients[1].send_signal(signal.SIGSTOP)
    gate.unlink()
    assert clients[0].wait(90) == 0
    clients[1].send_signal(signal.SIGCONT)
    assert clients[1].wait(90) == 0
    assert sorted(job.decodes) == ["a", *NAMES], "the slower run takes what the other has stored"
    job.assert_finishes("--workers", 1)


@pytest.mark.parametrize("name", ["c", "f"], ids=["while it is read", "before its turn"])
def test_a_video_replaced_during_the_run(job, name):
    client, gate = start_until_stuck(job, "--workers", 1)
    path = job.videos / f"{name}.mp4"
    original = path.read_bytes()
    job.add(name)
    gate.unlink()
    assert client.wait(90) == 0
    job.assert_finishes()
    path.write_bytes(original)  # the new frames must not have been stored under the old hash
    assert job.extract().status == 0
    job.assert_whole()


def test_a_video_deleted_during_the_run(job):
    client, gate = start_until_stuck(job, "--workers", 1)
    (job.videos / "f.mp4").unlink()
    gate.unlink()
    assert client.wait(90) == 1
    assert "f: cannot be read: No such file" in client.output()
