"""How a job is run. None of this changes an artifact."""

import re
from dataclasses import dataclass

from ...artifacts.errors import InputError, require
from ...artifacts.files import digest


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


@dataclass(frozen=True)
class Shard:
    """One of `count` parts of a job, numbered from 0."""

    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, value: str | tuple[int, int] | None) -> "Shard":
        if value is None:
            return cls()
        text = value if isinstance(value, str) else "/".join(map(str, value))
        if not (numbers := re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)):
            raise InputError(f"--shard takes I/N, such as 0/8, not {text!r}")
        index, count = map(int, numbers.groups())
        require(index < count, f"--shard {text}: shards are numbered from 0, so I must be below N")
        return cls(index, count)

    def holds(self, name: str) -> bool:
        """By a hash, so that shards which start at different times, and see different lists, agree."""
        return self.count == 1 or int(digest(name.encode())[:12], 16) % self.count == self.index

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"
