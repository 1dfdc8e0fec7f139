"""One video's work in a child process: for a cache, or for a client that wants the records themselves."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from ..sources.content import is_unchanged, stamp, unreadable
from ..stages.keys import settings_of
from ..stages.records import Made, make_records
from ..stages.table import STAGES
from ..workers.settings import JobSettings
from ..workers.tasks import Task
from .job import Worker

_CHANGED = Outcome("failed", "it changed while it was being read", "changed")


class _VideoTask(Task):
    def limits(self, settings: JobSettings) -> tuple[float, float]:
        return settings.timeout_seconds or math.inf, settings.stall_seconds


@dataclass(frozen=True)
class Extracted(Outcome):
    records: Mapping[Variant, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class RecordsTask(_VideoTask):
    """Its result is `Extracted`, unless its process crashes or hangs."""

    id: str
    source: Source
    variants: tuple[Variant, ...]

    def prepare(self, opened: Worker, beat: Callable[[], None]) -> Callable[[], Outcome]:
        backbones = _load(opened, self.variants)

        def work() -> Outcome:
            records = {}
            made = make_records(self.source, self.variants, backbones, limits=opened.job.sections, beat=beat)
            outcome = _watch(
                opened, self.source, made, lambda each: records.update({each.variant: each.record})
            )
            return Extracted(**asdict(outcome or Outcome("ok")), records=records)

        return work


@dataclass(frozen=True)
class StoreTask(_VideoTask):
    """Only a status goes back, and never the video's arrays."""

    video: Video
    variants: tuple[Variant, ...]  # those that it lacks

    def prepare(self, opened: Worker, beat: Callable[[], None]) -> Callable[[], Outcome]:
        video, store, content = self.video, Cache(opened.job.cache), self.video.content or ""
        # Another run, or an attempt whose worker died, may have stored some since the job was planned.
        lacking = [each for each in self.variants if not store.path(each, content).exists()]
        backbones = _load(opened, lacking)

        def keep(made: Made) -> None:
            store.store(made.variant, content, made.record, _provenance(video.source, made, backbones))

        def work() -> Outcome:
            stored = {each for variant in lacking for each in variant.lineage} - set(lacking)
            made = make_records(
                video.source,
                lacking,
                backbones,
                limits=opened.job.sections,
                known={
                    each: read_record(store.path(each, content), STAGES[each.kind].record) for each in stored
                },
                allocate_rows=partial(allocate_rows, store),
                beat=beat,
            )
            return _watch(opened, video.source, made, keep, video) or stored_outcome(
                store, self.variants[0], content
            )

        return work


def _load(worker: Worker, variants: Sequence[Variant]) -> dict[Variant, Any]:
    """All that would otherwise count against the video's time limit. Returns the backbones."""
    for variant in variants:
        STAGES[variant.kind].warm_up(settings_of(variant, worker.job.sections))
    return {each: worker.backbone(each) for each in variants if STAGES[each.kind].backbone}


def _watch(
    worker: Worker,
    source: Source,
    records: Iterator[Made],
    keep: Callable[[Made], None],
    seen: Video | None = None,
) -> Outcome | None:
    """Keep each record while the file stays as the client has `seen` it. None if nothing was decoded."""
    try:
        before = stamp(source.path)
        if seen and not is_unchanged(seen, before):
            return _CHANGED
    except OSError as error:
        return Outcome("failed", unreadable(error), "unreadable")

    def has_changed() -> bool:
        try:
            return stamp(source.path) != before
        except OSError:
            return True

    decoded = None
    try:
        for made in records:
            if has_changed():
                return _CHANGED
            if (decoded := made.decoded) and decoded.damage and worker.job.settings.strict:
                return Outcome("failed", decoded.damage, "strict")
            keep(made)
    except VideoError as error:
        return _CHANGED if has_changed() else Outcome("failed", str(error), "refused")
    return decoded and (Outcome("damaged", decoded.damage) if decoded.damage else Outcome("ok"))


def _provenance(source: Source, made: Made, backbones: Mapping[Variant, Any]) -> dict[str, Any]:
    provenance: dict[str, Any] = {"source": asdict(source)}
    if made.decoded:
        provenance |= {"decoder": made.decoded.decoder, "damage": made.decoded.damage}
        names = ("frame_count", "duration_seconds", "width", "height")
        provenance |= {name: getattr(made.decoded.timeline, name) for name in names}
    if made.variant in backbones:
        provenance |= backbones[made.variant].provenance
    return provenance | {"versions": versions("vidcap", "numpy") | provenance.get("versions", {})}


@cache
def versions(*libraries: str) -> dict[str, str]:
    return {library: metadata.version(library) for library in libraries}
