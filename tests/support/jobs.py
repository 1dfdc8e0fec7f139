"""Extraction jobs on real processes: their videos, their faults, and a real Dask cluster on loopback."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil

from support.videos import write_numbered
from vidcap.artifacts import open_features
from vidcap.extractors import read_frames
from vidcap.pipelines.commands import cache as cache_command
from vidcap.pipelines.commands import extract as extract_command

BIN = Path(sys.executable).parent
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition, seconds=90):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it did not happen in time"
        time.sleep(0.02)


def call(main, *arguments):
    """Run a command in this process."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(argument) for argument in arguments])
    return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())


def vidcap_cache(*arguments):
    return call(cache_command.main, *arguments)


def snapshot(folder, pattern="*"):
    """Enough to tell whether any file was rewritten."""
    files = (path for path in Path(folder).rglob(pattern) if path.is_file())
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


class Job:
    """Its workers use a stand-in for the network, unless `use_real_networks` is called."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.videos, self.cache = folder, folder / "videos", folder / "cache"
        self._faults, self._started, self._written = folder / "faults", [], 0
        self._faults.mkdir()
        monkeypatch.setenv("VIDCAP_TEST_FAULTS", str(self._faults))
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "faults"), prepend=os.pathsep)

    def add(self, *names, frames=20):
        """Videos that all differ."""
        for name in names:
            self._written += 1
            write_numbered(
                self.videos / (name if "." in name else f"{name}.mp4"), frames, first=self._written
            )

    def fault(self, name):
        """Until the result is unlinked: STEM.crash, .kill (the Dask worker), .hang, .raise, .short or .wait.

        Also slow (a second a video), hosted (networks in a GPU's host), and no.load (which fails one load).
        """
        (self._faults / name).touch()
        return self._faults / name

    def use_real_networks(self):
        self.fault("real")

    def _logged(self, name):
        return (self._faults / name).read_text().splitlines() if (self._faults / name).exists() else []

    @property
    def decodes(self):
        return self._logged("decodes.log")

    @property
    def loads(self):
        return self._logged("loads.log")

    def arguments(self, *more):
        features = [] if "--features" in more else ["--features", "resnet18"]
        return [str(each) for each in (self.videos, "--cache", self.cache, *features, *more)]

    def extract(self, *more):
        return call(extract_command.main, *self.arguments(*more))

    def start(self, *more, **keywords):
        return self.spawn([BIN / "vidcap-extract", *self.arguments(*more)], **keywords)

    def spawn(self, command, **keywords):
        log = self.folder / f"process-{len(self._started)}.log"
        # Tests that a shell started in the background would hand down its deafness to Ctrl-C.
        usual = {"cwd": self.folder, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
        with log.open("w") as file:
            process = subprocess.Popen(
                command, stdout=file, stderr=file, start_new_session=True, **usual | keywords
            )
        process.output = log.read_text
        self._started.append(process)
        return process

    def start_scheduler(self):
        self.scheduler_file = self.folder / "scheduler.json"
        self.scheduler_file.unlink(missing_ok=True)
        options = ["--port", "0", "--no-dashboard", "--scheduler-file", self.scheduler_file]
        process = self.spawn([BIN / "dask", "scheduler", *LOOPBACK, *options])
        wait_until(lambda: self.scheduler_file.exists() and self.scheduler_file.read_text().endswith("}"))
        self.address = json.loads(self.scheduler_file.read_text())["address"]
        return process

    def start_worker(self, name, *, nanny=False, **keywords):
        options = ["--nthreads", "1", "--name", name, "--no-dashboard", "--nanny" if nanny else "--no-nanny"]
        process = self.spawn([BIN / "dask", "worker", self.address, *LOOPBACK, *options], **keywords)
        wait_until(lambda: "Registered to" in process.output())
        return process

    def processes(self):
        """All that this job has started, at any remove, and that still run."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if (
                    process.environ().get("VIDCAP_TEST_FAULTS") == str(self._faults)
                    and process.pid != os.getpid()
                ):
                    found.append(process)
        return found

    def children(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] * ("vidcap.pipelines.workers.child" in process.cmdline())
        return found

    def close(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        for process in self._started:
            process.kill()
            process.wait()

    def info(self):
        return json.loads(vidcap_cache("info", self.cache, "--json").out)

    def statuses(self):
        return {video_id: video["status"] for video_id, video in self.info()["videos"].items()}

    def artifacts(self):
        return snapshot(self.cache, "*.h5")

    def assert_whole(self):
        """Every video has the stand-in's rows for the frames that it holds now, and `verify` passes."""
        features = open_features(self.cache, "resnet18")
        videos = {path.stem: path for path in self.videos.iterdir()}
        assert self.statuses() == dict.fromkeys(videos, "ok")
        for video_id, path in videos.items():
            expected = read_frames(path, 25)[:, ::6, ::8].reshape(25, -1)
            np.testing.assert_array_equal(features[video_id], expected)
        assert vidcap_cache("verify", self.cache).status == 0

    def assert_finishes(self, *more):
        """The same command completes the job, and decodes just the videos that are not stored."""
        stored, done = self.artifacts(), len(self.decodes)
        result = self.extract(*more)
        assert result.status == 0, result.err
        assert stored.items() <= self.artifacts().items()
        assert len(self.decodes) - done == len(list(self.videos.iterdir())) - len(stored)
        self.assert_whole()


def raw_inputs(video, spec, weights=None):
    """What captioning extracts of a raw video for a run with this spec, with the real networks."""
    from vidcap.artifacts.stages import Source
    from vidcap.pipelines.captioning.job import plan_inputs
    from vidcap.pipelines.captioning.opening import Supplied
    from vidcap.pipelines.config import Config
    from vidcap.pipelines.dataset.inputs import VideoData
    from vidcap.pipelines.runs.weights import WeightFinder
    from vidcap.pipelines.stages.records import make_records

    spec = type(spec).from_json(json.loads(json.dumps(spec.to_json())))
    job = plan_inputs(spec, Supplied(WeightFinder(weights or {}), None, [], False), Config({}), None)
    made = make_records(Source(str(video)), spec.lineage, job.open(0).prepare(spec.lineage))
    return VideoData.of("", None, spec, {each.variant: each.record for each in made}, None)
