"""Takes in a job's results as they come: keeps them, passes them on in order, and sums them up."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ...parsing.wording import counted, listed
from ..console import warn
from ..extraction.summary import cause_lines
from .journal import Journal, Progress
from .output import Output
from .results import Captioned, Shot

OnShot = Callable[[str, Shot], None]
LONG_SECONDS = 60


class Collector:
    """A context manager. `videos` are this command's, with no results yet, in order of id."""

    def __init__(
        self, videos: Sequence[Progress], journal: Journal, output: Output | None, on_shot: OnShot | None
    ) -> None:
        self._journal, self._output, self._on_shot = journal, output, on_shot
        self._ids, self._turn, self._told = [each.id for each in videos], 0, Counter[str]()
        self.waiting: dict[str, Progress] = {}  # where each video that is not done goes on from
        for video in videos:
            held = journal.videos.get(video.id, video)
            if not held.is_of(video):
                self.waiting[video.id] = video
            elif not held.is_done:
                self.waiting[video.id] = Progress(video.id, video.source, video.stamp, len(held.shots))
        self._open = dict(self.waiting)

    def __enter__(self) -> "Collector":
        self._tell_in_order()
        return self

    def __exit__(self, *_: object) -> None:
        if self._output:
            self._output.write()
        for video_id in self._ids[self._turn :]:  # after a stop, those that waited for an earlier video
            self._tell(video_id)

    def add(self, news: Progress) -> None:
        self._journal.add(news)
        if news.status:
            del self._open[news.id]
        if self._output:
            self._output.changed(news.id)
        self._tell_in_order()

    def _tell_in_order(self) -> None:
        while self._turn < len(self._ids):
            self._tell(video_id := self._ids[self._turn])
            if video_id in self._open:
                return
            self._turn += 1

    def _tell(self, video_id: str) -> None:
        held, start = self._journal.videos.get(video_id), self._open.get(video_id)
        if self._on_shot and held and (start is None or held.is_of(start)):
            for shot in held.shots[self._told[video_id] :]:
                self._told[video_id] += 1
                self._on_shot(video_id, shot)

    def result(self, pages: Mapping[str, Path], *, by_shots: bool) -> Captioned:
        result, videos = Captioned(), [self._journal.videos[each] for each in self._ids]
        for video in videos:
            result.shots[video.id] = video.rows
            if not by_shots and video.shots and (caption := video.shots[0].caption):
                result.scored[video.id], result.captions[video.id] = caption, caption.text
            if cause := video.no_page if video.is_done else video.cause:
                result.failures[video.id] = cause
            elif video.id in pages:
                result.pages[video.id] = pages[video.id]
        damaged = {each.id: each.cause or "" for each in videos if each.status == "damaged"}
        warn(*cause_lines("Damaged, and the recovered frames used", damaged))
        shots = [(video.id, shot) for video in videos for shot in video.shots]
        for status in ("blank", "undecodable"):
            if ids := [video_id for video_id, shot in shots if shot.status == status]:
                warn(f"No caption for {counted(len(ids), f'{status} shot')}, in {listed(sorted(set(ids)))}")
        long = [
            id_ for id_, shot in shots if (shot.end_seconds or 0) - (shot.start_seconds or 0) > LONG_SECONDS
        ]
        if long and not by_shots:
            warn(
                f"{counted(len(long), 'video')} of over {LONG_SECONDS} s got one caption for the whole: "
                f"{listed(long)}. With --shots, each shot of a raw video gets its own."
            )
        return result
