"""A job whose GPU host does arithmetic, and misbehaves on request."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from vidcap.artifacts.errors import VideoError
from vidcap.pipelines.workers.tasks import Job


@dataclass(frozen=True)
class Sums(Job):
    def open(self, slot, *, hosted=False):
        return self

    def times(self, factor, items):
        """Each product, with the size of its batch and the process that made it."""
        if None in items:
            raise VideoError("not a number")
        return [(factor * each, len(items), os.getpid()) for each in items]

    def hold(self, gate, items):
        Path(gate).touch()
        while Path(gate).exists():
            time.sleep(0.01)
        return items

    def crash(self, items):
        os._exit(9)
