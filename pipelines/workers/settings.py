"""How a job is run. None of this changes an artifact."""

from dataclasses import dataclass

from ...artifacts.errors import require


@dataclass(frozen=True)
class JobSettings:
    """The `[job]` section."""

    workers: int | None = None  # on this machine; None fits them to its cores and memory
    threads: int | None = None  # of each worker
    strict: bool = False  # fail a damaged video, and do not use what can be recovered
    timeout_seconds: float | None = None  # for one video, once the networks are loaded
    stall_seconds: float = 600.0  # for the wait from one frame to the next
    retry_failed: bool = False  # try refused videos again, though nothing has changed

    def __post_init__(self) -> None:
        for name in ("workers", "threads"):
            value = getattr(self, name)
            require(value is None or 1 <= value <= 1024, f"{name} must be from 1 to 1024, not {value}")
        for name in ("timeout_seconds", "stall_seconds"):
            value = getattr(self, name)
            require(value is None or value > 0, f"{name} must be above 0, not {value}")
