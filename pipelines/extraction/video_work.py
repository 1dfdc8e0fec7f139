"""One video's work: decode, feed the stages, and store what they make."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from importlib import metadata
from typing import Any

from ...artifacts.cache import Cache
from ...artifacts.errors import VideoError
from ...artifacts.hdf5 import read_record
from ...artifacts.manifests import Failure, Outcome, stored_outcome
from ...artifacts.records import Clusters, Tracks
from ...artifacts.spool import allocate_rows
from ...artifacts.stages import Frame, Timeline, VideoStage
from ...artifacts.variants import Variant
from ...extractors.features import FeatureStage
from ...extractors.video.decode import Decoded, decode
from ...extractors.video.settings import DecodeSettings, Sampling
from ...trajectories.settings import ClusterSettings, TddSettings, TrackSettings
from ..sources.content import is_unchanged, stamp, unreadable
from ..stages.keys import section
from .models import Models
from .tasks import Job, VideoTask


class _FailedError(Exception):
    def __init__(self, failure: Failure, cause: str | None) -> None:
        self.outcome = Outcome("failed", cause, failure)


class _Heartbeat:
    """A stage around another, which reports each frame as a sign of life."""

    def __init__(self, stage: VideoStage, beat: Callable[[], None]) -> None:
        self._stage, self._beat = stage, beat

    def begin(self, timeline: Timeline) -> Sequence[int]:
        self._beat()
        return self._stage.begin(timeline)

    def feed(self, index: int, frame: Frame) -> None:
        self._beat()
        self._stage.feed(index, frame)


class VideoWork:
    """Making one loads the networks that it needs, so that `run` takes only the video's own time."""

    def __init__(self, job: Job, task: VideoTask, models: Models, beat: Callable[[], None]) -> None:
        assert task.video.content is not None
        self._job, self._video, self._content, self._beat = job, task.video, task.video.content, beat
        self._cache, self._first = Cache(job.cache), task.variants[0]
        # Another run, or an attempt whose worker died, may have stored some since the job was planned.
        self._variants = [
            each for each in task.variants if not self._cache.path(each, self._content).exists()
        ]
        self._backbones = {each: models.backbone(each) for each in self._of("features", "tdd")}
        self._decoded: Decoded | None = None
        for variant in self._of("tracks"):
            models.compile_tracker(self._tracking(variant))

    def run(self) -> Outcome:
        try:
            self._stamp = self._verified_stamp()
            try:
                self._first_pass()
                for variant in self._of("clusters"):
                    self._cluster(variant)
                for variant in self._of("tdd"):
                    self._second_pass(variant)
            except VideoError as error:
                self._check_unchanged()
                return Outcome("failed", str(error), "refused")
        except _FailedError as failed:
            return failed.outcome
        if self._decoded is None:
            return stored_outcome(self._cache, self._first, self._content)
        return Outcome("damaged", self._decoded.damage) if self._decoded.damage else Outcome("ok")

    def _of(self, *kinds: str) -> list[Variant]:
        return [variant for variant in self._variants if variant.kind in kinds]

    def _decoding(self, variant: Variant) -> DecodeSettings:
        return replace(self._job.decode, **section(variant, "decode"))

    def _tracking(self, variant: Variant) -> TrackSettings:
        return replace(self._job.tracking, **section(variant, "tracking"))

    def _first_pass(self) -> None:
        # Only a run that joins features made by different commands can need more than one decode.
        groups: dict[DecodeSettings, dict[Variant, Any]] = {}
        for variant in self._of("tracks", "features"):
            groups.setdefault(self._decoding(variant), {})[variant] = self._stage(variant)
        for settings, stages in groups.items():
            self._decode(list(stages.values()), settings)
            for variant, stage in stages.items():
                self._store(variant, stage.finish())

    def _stage(self, variant: Variant) -> VideoStage:
        if variant.kind == "features":
            sampling = Sampling(**section(variant, "sampling"))
            return FeatureStage(self._backbones[variant], sampling, partial(allocate_rows, self._cache))
        from ...trajectories.tracker import TrackStage

        return TrackStage(self._tracking(variant))

    def _cluster(self, variant: Variant) -> None:
        from ...trajectories.clustering import find_clusters

        tracks = read_record(self._cache.path(variant.parent, self._content), Tracks)
        self._store(variant, find_clusters(tracks, ClusterSettings(**section(variant, "clustering"))))

    def _second_pass(self, variant: Variant) -> None:
        from ...trajectories.tdd import TddStage

        stage = TddStage(
            read_record(self._cache.path(variant.parent.parent, self._content), Tracks),
            read_record(self._cache.path(variant.parent, self._content), Clusters),
            self._backbones[variant].maps,
            TddSettings(**section(variant, "tdd")),
        )
        self._decode([stage], self._decoding(variant))
        self._store(variant, stage.finish())

    def _decode(self, stages: Sequence[VideoStage], settings: DecodeSettings) -> None:
        self._decoded = decode(
            self._video.source, [_Heartbeat(stage, self._beat) for stage in stages], settings
        )
        self._check_unchanged()
        if self._decoded.damage and self._job.settings.strict:
            raise _FailedError("strict", self._decoded.damage)

    def _store(self, variant: Variant, record: Any) -> None:
        self._beat()
        provenance: dict[str, Any] = {"source": asdict(self._video.source)}
        if self._decoded:
            timeline = self._decoded.timeline
            provenance |= {"decoder": self._decoded.decoder, "damage": self._decoded.damage}
            provenance |= {"frame_count": timeline.frame_count, "duration_seconds": timeline.duration_seconds}
            provenance |= {"width": timeline.width, "height": timeline.height}
        if variant in self._backbones:
            provenance |= self._backbones[variant].provenance
        provenance["versions"] = versions("vidcap", "numpy") | provenance.get("versions", {})
        self._cache.store(variant, self._content, record, provenance)

    def _verified_stamp(self) -> str:
        """The stamp as this machine sees it, once the bytes are known to be those that the client hashed."""
        try:
            now = stamp(self._video.path)
            if is_unchanged(self._video, now):
                return now
        except OSError as error:
            raise _FailedError("unreadable", unreadable(error)) from error
        raise _FailedError("changed", "it changed while it was being read")

    def _check_unchanged(self) -> None:
        try:
            unchanged = stamp(self._video.path) == self._stamp
        except OSError:
            unchanged = False
        if not unchanged:
            raise _FailedError("changed", "it changed while it was being read")


@cache
def versions(*libraries: str) -> dict[str, str]:
    return {library: metadata.version(library) for library in libraries}
