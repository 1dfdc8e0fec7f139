"""The files of `--to`. Each is whole at every moment, and one that this job did not write is left alone."""

import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...artifacts.errors import require
from ...artifacts.files import clear_abandoned, digest, path_sha256, write_atomically
from ...parsing.wording import listed
from ..arguments import require_place_for_file
from ..console import warn
from .formats import SUBTITLES, TABLES
from .journal import Journal

_LONGEST_NAME_BYTES = 200
_WAIT_PER_WRITE = 20  # times as long as the last write took, which bounds the share of time spent writing


def plain_name(video_id: str, taken: set[str], suffix: str = ".html") -> str:
    """`<id><suffix>` where that is a plain file name; otherwise what is plain of it, and a hash."""
    plain = re.sub(r"[^\w.+=, ()-]|^\.", "_", video_id).encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    if plain != video_id or f"{plain}{suffix}".casefold() in taken:
        plain += "-" + digest(video_id.encode(errors="surrogatepass"))[:8]
    return plain + suffix


def files_for(ids: Iterable[str], folder: Path, suffix: str) -> dict[str, Path]:
    """A file for each video, with names that differ in more than letter case."""
    files, taken = {}, set()
    for video_id in sorted(ids):
        files[video_id] = folder / plain_name(video_id, taken, suffix)
        taken.add(files[video_id].name.casefold())
    return files


def check_target(to: Path, n_best: int) -> None:
    *kinds, last = TABLES | SUBTITLES
    require(
        to.suffix.lower() in (*kinds, last), f"--to {to}: the name must end in {', '.join(kinds)} or {last}."
    )
    require_place_for_file("--to", to)
    require(
        n_best == 1 or to.suffix.lower() in TABLES, "subtitles hold one caption a shot. Leave out --n-best."
    )


def journal_folder(to: Path) -> Path:
    return to.with_name(f".{to.name}.progress")


class Output:
    """A table holds all of the journal's videos. `ids` are the command's, of which this shard has `mine`."""

    def __init__(
        self, to: Path, journal: Journal, ids: Iterable[str], mine: Sequence[str], n_best: int
    ) -> None:
        self._journal, self._n_best, suffix = journal, n_best, to.suffix.lower()
        self._format, self._is_table = (TABLES | SUBTITLES)[suffix], suffix in TABLES
        every = {*ids, *journal.videos}
        self.place = to if self._is_table or len(every) == 1 else to.with_suffix("")
        self._files = (
            dict.fromkeys(every, to) if self.place == to else files_for(every, self.place, to.suffix)
        )
        self._stale, self._due, self._replaceable, self._left = set(mine), 0.0, set[Path](), set[Path]()

    def begin(self, waiting: Iterable[str], overwrite: bool) -> None:
        """Refuse now if the results of those videos could not be written."""
        needed = {self._files[each] for each in (self._stale if overwrite or self._is_table else waiting)}
        hashes = {path: path_sha256(path) for path in needed if path.exists() and path.stat().st_size}
        self._journal.read()  # after the files, which another shard may just have written
        foreign = sorted(path for path, sha256 in hashes.items() if sha256 not in self._journal.written)
        require(
            overwrite or not foreign,
            f"{listed(list(map(str, foreign)))} would be replaced, but was edited, or was not written "
            "with this model and these settings. Choose another --to, or add --overwrite.",
        )
        self._replaceable = set(foreign)
        for folder in {path.parent for path in self._files.values()}:
            folder.mkdir(exist_ok=True)
            clear_abandoned(folder)
        self.write()

    def changed(self, video_id: str) -> None:
        self._stale.add(video_id)
        if time.monotonic() >= self._due:
            self.write()

    def write(self) -> None:
        videos = self._journal.videos
        with self._journal.taking_turns():
            start = time.process_time()
            self._journal.read()
            if self._is_table and videos:
                self._replace(
                    self.place, self._format([videos[each] for each in sorted(videos)], self._n_best)
                )
            else:
                for video in (videos[each] for each in self._stale if each in videos and videos[each].shots):
                    self._replace(self._files[video.id], self._format([video], self._n_best))
        self._stale, self._due = set(), time.monotonic() + _WAIT_PER_WRITE * (time.process_time() - start)

    def _replace(self, path: Path, data: bytes) -> None:
        present = path_sha256(path) if path.exists() and path.stat().st_size else None
        if present and present not in self._journal.written and path not in self._replaceable:
            if path not in self._left:
                warn(f"warning: {path} was edited, or is another job's, so it is left. See --overwrite.")
            self._left.add(path)
            return
        self._journal.add_output(digest(data))
        if present != digest(data):
            write_atomically(path, data)
        self._replaceable.discard(path)
