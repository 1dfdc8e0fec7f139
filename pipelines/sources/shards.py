"""Dividing a job's videos among several commands."""

import re
from dataclasses import dataclass

from ...artifacts.errors import InputError, require
from ...artifacts.files import digest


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
