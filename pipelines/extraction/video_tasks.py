"""One video's work in a child process: for a cache, or for a client that wants the records themselves."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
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
from ..stages.keys import settings_of
from ..stages.records import Made, make_records
from ..stages.table import STAGES
from ..workers.settings import JobSettings
from ..workers.tasks import Task
from .job import Worker

_CHANGED = Outcome("failed", "it changed while it was being read", "changed")


@dataclass(frozen=True)
class Extracted(Outcome):
    records: Mapping[Variant, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class VideoTask(Task):
    """Its result is `Extracted`, unless it fails. `StoreTask` puts the records in a cache instead."""

    video: Video  # whose content is None if the client has not hashed it
    variants: tuple[Variant, ...]

    def limits(self, settings: JobSettings) -> tuple[float, float]:
        return settings.timeout_seconds or math.inf, settings.stall_seconds

    def run(self, opened: Worker, beat: Callable[[], None]) -> Outcome:
        made: list[Made] = []
        outcome = self._make(opened, beat, self.variants, made.append) or Outcome("ok")
        records = {each.variant: each.record for each in made}
        return outcome if outcome.status == "failed" else Extracted(**asdict(outcome), records=records)

    def _make(
        self,
        worker: Worker,
        beat: Callable[[], None],
        variants: Sequence[Variant],
        keep: Callable[[Made], None],
        **options: Any,
    ) -> Outcome | None:
        """Keep each record while the file stays as it was. None if nothing had to be decoded."""
        video, limits, decoded = self.video, worker.job.sections, None
        backbones = {each: worker.backbone(each) for each in variants if STAGES[each.kind].backbone}
        for variant in variants:
            STAGES[variant.kind].warm_up(**settings_of(variant, limits))
        beat()
        try:
            before = stamp(video.path)
            if video.content and not is_unchanged(video, before):
                return _CHANGED
        except OSError as error:
            return Outcome("failed", unreadable(error), "unreadable")
        try:
            for made in make_records(video.source, variants, backbones, limits=limits, beat=beat, **options):
                if not has_stamp(video.path, before):
                    return _CHANGED
                if (decoded := made.decoded) and decoded.damage and worker.job.settings.strict:
                    return Outcome("failed", decoded.damage, "strict")
                keep(made)
        except VideoError as error:
            return Outcome("failed", str(error), "refused") if has_stamp(video.path, before) else _CHANGED
        return decoded and (Outcome("damaged", decoded.damage) if decoded.damage else Outcome("ok"))


class StoreTask(VideoTask):
    """Only a status goes back, and never the video's arrays. `variants` are those that it lacks."""

    def run(self, opened: Worker, beat: Callable[[], None]) -> Outcome:
        store, content = Cache(opened.job.cache), self.video.content or ""
        # Another run, or an attempt whose worker died, may have stored some since the job was planned.
        lacking = [each for each in self.variants if not store.path(each, content).exists()]
        stored = {each for variant in lacking for each in variant.lineage} - set(lacking)
        known = {each: read_record(store.path(each, content), STAGES[each.kind].record) for each in stored}

        def keep(made: Made) -> None:
            store.store(made.variant, content, made.record, _provenance(self.video.source, made, opened))

        outcome = self._make(
            opened, beat, lacking, keep, known=known, allocate_rows=partial(allocate_rows, store)
        )
        return outcome or stored_outcome(store, self.variants[0], content)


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
