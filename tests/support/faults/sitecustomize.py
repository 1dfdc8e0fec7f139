"""Loaded by every Python process of a test job. In a worker's child, it logs decodes and injects faults.

A file in $VIDCAP_TEST_FAULTS named after a video's stem chooses its fault: see `support.jobs.Job.fault`.
"""

import contextlib
import ctypes
import os
import sys
import time
from pathlib import Path


def _log(folder, name, text):
    with (folder / name).open("a") as log:
        log.write(f"{text}\n")


class _Colours:
    """A backbone that spares each process the import of torch. Its rows are a frame's first pixels."""

    width, batch_size = 192, 4

    def __init__(self, name):
        from vidcap.extractors.backbones.table import backbone_spec

        self.spec, self.provenance = backbone_spec(name), {"backbone": "colours"}

    def prepare(self, frame):
        return frame[::6, ::8][:8, :8].astype("float32").ravel()

    def embed(self, windows):
        return [window[0] for window in windows]

    def maps(self, frames):
        return [frame[::16, ::16] for frame in frames]


def _install(folder):
    from vidcap.artifacts.errors import ShortageError
    from vidcap.pipelines.extraction import job
    from vidcap.pipelines.stages import records

    real_decode, real_load = records.decode, job.load_backbone

    def load_backbone(name, *arguments, **keywords):
        _log(folder, "loads.log", name)
        if (folder / "no.load").exists() or os.environ.get("VIDCAP_TEST_NO_LOAD"):
            with contextlib.suppress(FileNotFoundError):
                (folder / "no.load").unlink()
            raise MemoryError("as on a full node")
        return real_load(name, *arguments, **keywords) if (folder / "real").exists() else _Colours(name)

    def decode(source, stages, settings, beat):
        stem = "shot" if callable(source) else Path(source.path).stem
        _log(folder, "decodes.log", stem)
        if (folder / f"{stem}.crash").exists():
            ctypes.string_at(0)
        if (folder / f"{stem}.kill").exists():
            os.kill(os.getppid(), 9)
            time.sleep(600)
        if (folder / f"{stem}.hang").exists():
            ctypes.PyDLL(None).sleep(600)  # holding the GIL, as a hung library may
        if (folder / f"{stem}.raise").exists():
            raise ZeroDivisionError("as a bug would")
        if (folder / f"{stem}.short").exists():
            raise ShortageError("the GPU had no memory left")
        if (folder / "slow").exists():
            time.sleep(1)
        while (folder / f"{stem}.wait").exists():
            time.sleep(0.02)
        return real_decode(source, stages, settings, beat)

    records.decode, job.load_backbone = decode, load_backbone
    if (folder / "hosted").exists():  # as if the CPU were a GPU
        job.gpu_uuid = lambda device: device


if {"vidcap.pipelines.workers.child", "vidcap.pipelines.workers.gpu_host"} & set(sys.orig_argv):
    _install(Path(os.environ["VIDCAP_TEST_FAULTS"]))
