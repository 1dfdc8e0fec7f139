"""What a kind of work must say of itself, to be run in supervised child processes."""

import math
import secrets
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ...artifacts.manifests import Outcome
from .settings import JobSettings

BEAT = "beat"  # what a child sends before a task's result
LOADING_SECONDS = 1800  # a cold network file system can take minutes to serve torch


@dataclass(frozen=True)
class Job:
    """What the tasks of one command share."""

    STOP_SIGNAL: ClassVar[int] = signal.SIGKILL  # with SIGTERM, a task gets a KeyboardInterrupt first

    settings: JobSettings
    id: str = field(default_factory=lambda: secrets.token_hex(8), kw_only=True)

    @property
    def other_megabytes(self) -> int:
        """What a child holds besides torch and its backbones."""
        return 0

    def open(self, slot: int, *, hosted: bool = False) -> Any:
        """What a process keeps from one task to the next. `slot` numbers the children of one machine.

        A child is `hosted`: it may leave its GPU to a `gpu_host`.
        """
        return slot

    def probe(self) -> Any:
        """Run on a cluster's worker before it gets a task. Raises `VidcapError` if it cannot do the job."""

    def explain_device(self) -> tuple[str, bool] | None:
        """Run on a cluster's worker, after `probe`. As `devices.explain_device`."""

    def objection(self, probed: Any) -> str | None:
        """Run on the client: why a worker whose `probe` returned this cannot take part."""


@dataclass(frozen=True)
class News:
    """Part of a result, told before its task has ended. It may come twice, late or never."""

    text: str


class Task(ABC):
    @abstractmethod
    def run(self, opened: Any, beat: Callable[..., None]) -> Outcome:
        """Load what the work needs, start the clock with `beat`, and work. `opened` is from `Job.open`.

        `beat(News(...))` reaches the client.
        """

    def limits(self, settings: JobSettings) -> tuple[float, float]:
        """The most seconds for the work, and from one `beat` to the next."""
        return math.inf, LOADING_SECONDS


@dataclass(frozen=True)
class Fatal:
    """No other task would fare better here: the disk is full, or a network cannot be loaded."""

    message: str
    in_cache: bool = False
    loading: bool = False  # it came before the task started, so another child may do better
    worker: str | None = None  # the address of a Dask worker, none of whose children can load


Result = Outcome | Fatal


def crashed(cause: str, *, started: bool) -> Result:
    """Before a task has started, its input cannot be to blame."""
    return (
        Outcome("failed", cause, "crash")
        if started
        else Fatal(f"cannot load the models: {cause}", loading=True)
    )
