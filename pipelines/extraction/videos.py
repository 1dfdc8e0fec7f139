"""Deciding what each video lacks, having it made, and recording how that went."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import metadata

from ...artifacts.files import digest
from ...artifacts.manifests import Content, Manifest, Outcome, Video, stored_outcome
from ...artifacts.variants import Variant
from ..console import progress
from ..sources.inventory import Inventory
from ..workers.runner import Runner
from ..workers.tasks import Task
from .job import ExtractionJob
from .summary import Summary
from .video_tasks import StoreTask

_MOST_CHANGES = 3  # a file that is still being written is given up on


class VideoPlan:
    """Made from the manifests and directory listings alone. Videos of equal content share one task."""

    def __init__(
        self,
        manifest: Manifest,
        videos: Mapping[str, Video],
        variants: Sequence[Variant],
        job: ExtractionJob,
        summary: Summary,
    ) -> None:
        self._manifest, self._variants, self._summary = manifest, variants, summary
        self._settings = job.settings
        self._stored = {variant: manifest.cache.contents(variant) for variant in variants}
        self._ids: dict[str, list[str]] = defaultdict(list)  # by content, while it waits
        self.waiting: deque[Task] = deque()
        # A refused video is tried again when any of these changes: a limit or a device may have refused it.
        asked = (
            [variant.key for variant in variants],
            *map(job.sections.get, ("decode", "tracking", "network")),
        )
        asked += self._settings.workers, self._settings.strict, metadata.version("vidcap")
        self._request = digest(repr(asked).encode())[:16]
        summary.videos = len(videos)
        for variant in variants:
            manifest.cache.add_variant(variant)
        self._add(videos)

    def _add(self, videos: Mapping[str, Video]) -> None:
        settled = {}
        for video_id, video in videos.items():
            content = video.content or ""
            missing = tuple(variant for variant in self._variants if content not in self._stored[variant])
            before = self._manifest.outcomes.get(content)
            if video.unreadable:
                self._summary.failed[video_id] = video.unreadable
            elif not missing:
                settled[content] = self._of_stored(content, before)
                self._count(video_id, settled[content], computed=False)
            elif before and self._would_fail_again(before):
                self._count(video_id, before, computed=False)
            else:
                if not self._ids[content]:
                    self.waiting.append(StoreTask(video, missing))
                self._ids[content].append(video_id)
        self._manifest.record("outcomes", settled)

    def _would_fail_again(self, before: Outcome) -> bool:
        certain = before.failure in ("refused", "strict") and before.request == self._request
        return certain and not self._settings.retry_failed

    def _of_stored(self, content: str, before: Outcome | None) -> Outcome:
        """The outcome of a video that lacks nothing, though its run may not have lived to record that."""
        if before is None or before.status == "failed":
            before = stored_outcome(self._manifest.cache, self._variants[0], content)
        if before.status == "damaged" and self._settings.strict:
            return Outcome("failed", before.cause, "strict", self._request)
        return before

    def _count(self, video_id: str, outcome: Outcome, *, computed: bool) -> None:
        if outcome.status == "failed":
            self._summary.failed[video_id] = outcome.explanation
            return
        self._summary.computed += computed
        self._summary.reused += not computed
        if outcome.status == "damaged":
            self._summary.damaged[video_id] = outcome.explanation

    def paths(self) -> list[str]:
        return [task.video.path for task in self.waiting if isinstance(task, StoreTask)]

    def run(self, runner: Runner, inventory: Inventory) -> None:
        changes: Counter[str] = Counter()
        with progress("Extracting", self._summary.pending, "videos") as advance:
            for task, outcome in runner.run(self.waiting):
                assert isinstance(task, StoreTask) and task.video.content is not None
                content, pending = task.video.content, self._summary.pending
                ids = self._ids.pop(content)
                changes.update(ids if outcome.failure in ("changed", "unreadable") else ())
                if outcome.failure in ("changed", "unreadable") and changes[ids[0]] < _MOST_CHANGES:
                    self._add(inventory.identify_again(ids))
                else:
                    self._finish(task, content, ids, outcome)
                advance(pending - self._summary.pending)

    def _finish(self, task: StoreTask, content: str, ids: list[str], outcome: Outcome) -> None:
        if outcome.status == "failed":
            outcome = replace(outcome, request=self._request)
        else:
            for variant in task.variants:
                self._stored[variant].add(content)
            outcome = self._of_stored(content, outcome)
        # An outcome that a kill loses is found again from the artifacts.
        made = {
            f"{each.key}/{content}": Content(content) for each in task.variants if outcome.status != "failed"
        }
        self._manifest.record("made", made, wait=math.inf)
        self._manifest.record("outcomes", {content: outcome}, wait=1 / 32)
        for video_id in ids:
            self._count(video_id, outcome, computed=True)
