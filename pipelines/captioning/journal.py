"""What is known of each video so far, and the hidden folder that keeps it from one command to the next.

Each command appends to a file of its own, so shards may share a folder. A line is a checksum and a record.
One that a kill has cut short, or that is damaged, is passed over, and its work is done again.
"""

import fcntl
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ...artifacts.cache import names_in
from ...artifacts.files import digest
from ...artifacts.stages import Source
from .results import Caption, Shot


@dataclass(frozen=True)
class Progress:
    """A video's shots from number `first` on."""

    id: str
    source: Source | None  # None for imported features
    stamp: str  # while this and the source are the same, so is the video
    first: int = 0
    shots: list[Shot] = field(default_factory=list)
    status: str | None = None  # "ok", "damaged" or "failed", once the video has ended
    cause: str | None = None
    no_page: str | None = None  # why it has no explanation

    @property
    def is_done(self) -> bool:
        return self.status in ("ok", "damaged")

    @property
    def rows(self) -> list[Shot]:
        """With a last one for what a failure left without a caption."""
        start = self.shots[-1].end_seconds if self.shots else None
        return [*self.shots, Shot(start, None, "failed")] if self.status == "failed" else self.shots

    def is_of(self, other: "Progress") -> bool:
        return (self.source, self.stamp) == (other.source, other.stamp)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Progress":
        values = json.loads(text)
        shots = [
            Shot(
                **each
                | {
                    "alternatives": tuple(
                        Caption(**one | {"alternatives": ()}) for one in each["alternatives"]
                    )
                }
            )
            for each in values["shots"]
        ]
        return cls(**values | {"source": values["source"] and Source(**values["source"]), "shots": shots})


class Journal:
    """With no `folder` it keeps nothing. Only records made under the same `fingerprint` are read."""

    def __init__(self, folder: Path | None, fingerprint: str) -> None:
        self.videos: dict[str, Progress] = {}
        self.written: set[str] = set()  # the SHA-256 of each output that was made from these records
        self._folder, self._prefix = folder, f"{fingerprint[:16]}-"
        self._name = f"{self._prefix}{time.time_ns():020d}-{secrets.token_hex(4)}.txt"
        self._bytes_read: dict[str, int] = {}
        self.read()

    def read(self) -> None:
        """Take in what other commands have added."""
        for name in names_in(self._folder) if self._folder else ():
            if self._folder and name.startswith(self._prefix) and name != self._name:
                with (self._folder / name).open("rb") as file:
                    file.seek(self._bytes_read.get(name, 0))
                    for line in (line for line in file if line.endswith(b"\n")):
                        self._bytes_read[name] = self._bytes_read.get(name, 0) + len(line)
                        checksum, _, record = line[:-1].partition(b" ")
                        if checksum == digest(record)[:16].encode():
                            self._take(record.decode())

    def _take(self, record: str) -> None:
        if record.startswith("{"):
            self._merge(Progress.from_json(record))
        else:
            self.written.add(record)

    def add(self, news: Progress) -> None:
        self._merge(news)
        if self._folder:
            self._append(self._folder, news.to_json())

    def add_output(self, sha256: str) -> None:
        if self._folder and sha256 not in self.written:
            self.written.add(sha256)
            self._append(self._folder, sha256)

    def _merge(self, news: Progress) -> None:
        held = self.videos.get(news.id)
        if held is None or not held.is_of(news):
            held = Progress(news.id, news.source, news.stamp)
        if news.first <= len(held.shots):  # otherwise some before these were lost
            held.shots[news.first : news.first + len(news.shots)] = news.shots
            held = replace(news, first=0, shots=held.shots) if news.status else held
        self.videos[news.id] = held

    def _append(self, folder: Path, record: str) -> None:
        with (folder / self._name).open("a") as file:
            file.write(f"{digest(record.encode())[:16]} {record}\n")

    @contextmanager
    def taking_turns(self) -> Iterator[None]:
        """Keep other commands from writing the output meanwhile, where the file system has locks."""
        assert self._folder
        self._folder.mkdir(exist_ok=True)
        handle = os.open(self._folder, os.O_RDONLY)
        try:
            with suppress(OSError):
                fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)
