"""One video's extraction, in a child process."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, partial
from importlib import metadata
from typing import Any

from ...artifacts.cache import Cache
from ...artifacts.errors import VideoError
from ...artifacts.hdf5 import read_record
from ...artifacts.manifests import Outcome, Video, stored_outcome
from ...artifacts.spool import allocate_rows
from ...artifacts.stages import Source
from ...artifacts.variants import Variant
from ..sources.content import has_stamp, is_unchanged, stamp, unreadable
from ..stages.records import Made, make_records
from ..stages.table import STAGES
from ..workers.settings import JobSettings
from ..workers.tasks import Task
from .job import Worker

CHANGED = Outcome("failed", "it changed while it was being read", "changed")


class VideoTask(Task):
    """Work on one video, within the job's time limits for that."""

    def limits(self, settings: JobSettings) -> tuple[float, float]:
        return settings.timeout_seconds or math.inf, settings.stall_seconds


@dataclass(frozen=True)
class StoreTask(VideoTask):
    """Only a status goes back, and never the video's arrays."""

    video: Video
    variants: tuple[Variant, ...]  # that it lacks

    def run(self, opened: Worker, beat: Callable[[], None]) -> Outcome:
        video, store, content = self.video, Cache(opened.job.cache), self.video.content or ""
        # Another run, or an attempt whose worker died, may have stored some since the job was planned.
        lacking = [each for each in self.variants if not store.path(each, content).exists()]
        stored = {each for variant in lacking for each in variant.lineage} - set(lacking)
        known = {each: read_record(store.path(each, content), STAGES[each.kind].record) for each in stored}
        backbones, decoded = opened.prepare(lacking), None
        beat()
        try:
            if not is_unchanged(video, before := stamp(video.path)):
                return CHANGED
        except OSError as error:
            return Outcome("failed", unreadable(error), "unreadable")
        records = make_records(
            video.source,
            lacking,
            backbones,
            limits=opened.job.sections,
            known=known,
            allocate_rows=partial(allocate_rows, store),
            beat=beat,
        )
        try:
            for made in records:
                if not has_stamp(video.path, before):
                    return CHANGED
                if (decoded := made.decoded) and decoded.damage and opened.job.settings.strict:
                    return Outcome("failed", decoded.damage, "strict")
                store.store(made.variant, content, made.record, _provenance(video.source, made, opened))
        except VideoError as error:
            return Outcome("failed", str(error), "refused") if has_stamp(video.path, before) else CHANGED
        if decoded is None:
            return stored_outcome(store, self.variants[0], content)
        return Outcome("damaged", decoded.damage) if decoded.damage else Outcome("ok")


def _provenance(source: Source, made: Made, worker: Worker) -> dict[str, Any]:
    provenance: dict[str, Any] = {"source": asdict(source)}
    if made.decoded:
        provenance |= {name: getattr(made.decoded, name) for name in ("decoder", "damage", "tone_mapped")}
        names = ("frame_count", "duration_seconds", "width", "height")
        provenance |= {name: getattr(made.decoded.timeline, name) for name in names}
    if STAGES[made.variant.kind].backbone:
        provenance |= worker.backbone(made.variant).provenance
    return provenance | {"versions": versions("vidcap", "numpy") | provenance.get("versions", {})}


@cache
def versions(*libraries: str) -> dict[str, str]:
    return {library: metadata.version(library) for library in libraries}
