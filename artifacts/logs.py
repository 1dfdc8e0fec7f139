"""The cache's bookkeeping: folders of small files that are written once, and merged by whoever reads them.

A file's name holds its order and its checksum, and an empty receipt of the same name lies in another folder.
So a changed, shortened or missing file is noticed. Those of the first release have neither.
"""

import logging
import re
import secrets
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from .cache import DAMAGED_SUFFIX, Cache, names_in
from .damage import mark_repaired, set_aside, set_aside_in
from .errors import CacheError
from .files import digest

_CHECKSUM = re.compile(r"\d+-\w+-(\w+)\.\w+")


class Log:
    """`parse` makes a file's entries of its bytes, and raises where they are not in order."""

    def __init__(self, cache: Cache, folder: Path, suffix: str, parse: Callable[[bytes], Any]) -> None:
        self._cache, self._folder, self._suffix, self._parse = cache, folder, suffix, parse
        orders = (path.name.partition("-")[0] for path in set_aside_in(folder))
        # Entries before this may have been replaced by some that are lost.
        self.lost_order = max((int(each) for each in orders if each.isdecimal()), default=0)

    def paths(self) -> list[Path]:
        """Of the files that should be there, in order."""
        names = {*names_in(self._cache.receipts), *names_in(self._folder)}
        return [self._folder / name for name in sorted(names) if name.endswith(self._suffix)]

    def __iter__(self) -> Iterator[Any]:
        return map(self.read, self.paths())

    def read(self, path: Path) -> Any:
        advice = f"Copy it again, or run `vidcap-cache verify` on {self._cache.root}."
        try:
            data, checksum = path.read_bytes(), _CHECKSUM.fullmatch(path.name)
            if checksum and not digest(data).startswith(checksum[1]):
                raise ValueError("its checksum differs")
            return self._parse(data)
        except FileNotFoundError:
            raise CacheError(f"{path} is missing. {advice}") from None
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise CacheError(f"{path} is damaged. {advice}") from error

    def append(self, order: int, data: bytes) -> None:
        name = f"{order:020d}-{secrets.token_hex(4)}-{digest(data)[:16]}{self._suffix}"
        self._cache.write(self._folder / name, data)
        with self._cache.writing(self._cache.receipts):
            (self._cache.receipts / name).touch()

    def set_aside(self, path: Path) -> None:
        """Go on without a damaged or missing file."""
        if path.exists():
            set_aside(self._cache, path)
        else:
            self._cache.write(path.with_name(path.name + DAMAGED_SUFFIX), b"")
        with self._cache.writing(self._cache.receipts):
            (self._cache.receipts / path.name).unlink(missing_ok=True)

    def warn_of(self, doubted: Collection[str], cure: str) -> None:
        """For as long as entries from before a lost file have not been given again."""
        if doubted:
            logging.getLogger("vidcap").warning(
                f"warning: a file in {self._folder} was damaged, so what the cache holds of {len(doubted):,} "
                f"ids, such as {min(doubted)!r}, may be older than what it was last given. {cure}, "
                "or accept them as they are with `vidcap-cache remove CACHE --yes`."
            )

    def mark_repaired(self) -> None:
        mark_repaired(self._cache, self._folder)
