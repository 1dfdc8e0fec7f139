"""How a job is run. None of this changes an artifact."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from ...artifacts.settings import Limit, Settings

_Few = Annotated[int, Interval(ge=1, le=1024)]


@dataclass(frozen=True)
class JobSettings(Settings):
    """The `[job]` section."""

    workers: _Few | None = None  # on this machine; None fits them to its cores and memory
    threads: _Few | None = None  # of each worker
    strict: bool = False  # fail a damaged video, and do not use what can be recovered
    timeout_seconds: Limit | None = None  # for one video, once the networks are loaded
    stall_seconds: Limit = 600.0  # for the wait from one frame to the next
    retry_failed: bool = False  # try refused videos again, though nothing has changed
