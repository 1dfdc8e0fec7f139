"""Captioning raw videos in the supervised workers that also fill a cache. Only captions come back."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...artifacts.errors import InputError, VideoError, require
from ...artifacts.files import digest
from ...artifacts.manifests import Outcome
from ...artifacts.own_code import OwnClass, name_of
from ...extractors.backbones.loading import choose_precision
from ...extractors.backbones.table import LANGUAGE_MODELS, backbone_spec
from ...extractors.devices import worker_devices
from ...extractors.video.settings import ShotSettings, check_decoder
from ..config import Config
from ..console import warn
from ..dataset.input_spec import InputSpec
from ..dataset.inputs import VideoData
from ..extraction.job import ExtractionJob, Network, Worker, network_id
from ..extraction.request import read_sections
from ..extraction.video_tasks import CHANGED, VideoTask
from ..runs.description import named_again
from ..runs.weights import WeightFinder
from ..sources.content import has_stamp
from ..stages.keys import outdated_sections, settings_of
from ..workers.settings import JobSettings
from ..workers.tasks import News
from .journal import Progress
from .opening import ModelChoice, OpenedModel, Supplied, is_pretrained
from .raw import RawCaptioner

if TYPE_CHECKING:
    from .trained_model import TrainedModel

_TRAINED_MEGABYTES = 300  # of a captioner without a language model


def plan_inputs(
    spec: InputSpec, supplied: Supplied, config: Config, device: str | None, *, local: bool = True, **job: Any
) -> ExtractionJob:
    """How to make a run's inputs. Of `config`, only the limits, `[network]` and `[job]` count."""
    if imported := [variant.name for variant in spec.features if variant.kind == "imported"]:
        raise InputError(
            f"this run was trained on imported features ({', '.join(imported)}), which vidcap cannot compute "
            "from raw video. Import the new videos' features with `vidcap-cache import`, and use --cache."
        )
    if outdated := sorted({name for variant in spec.lineage for name in outdated_sections(variant)}):
        warn(f"warning: the run's inputs came from another version of these stages: {', '.join(outdated)}.")
    sections, networks = read_sections(config, network={"device": device}), {}
    settings = config.section("job", JobSettings, **job)
    supplied.weights.check_names(spec.variants)
    for variant in spec.variants:
        name, sha256, code = network_id(variant)
        backbone = (
            named_again(name, code, supplied.backbones, "--features", supplied.if_changed) if code else name
        )
        check_decoder(settings_of(variant)["decode"])
        if local:  # a cluster's devices are its workers' to check
            (first_device,) = worker_devices(sections["network"].device, 1)
            choose_precision(backbone_spec(backbone), variant.settings["network"]["precision"], first_device)
        networks[name, sha256, code] = Network(backbone, supplied.weights.find(variant, backbone))
    return ExtractionJob(
        settings, sections, networks, calibrations={digest(each): each for each in spec.calibrations}
    )


@dataclass(frozen=True, kw_only=True)
class CaptionJob(ExtractionJob):
    model: ModelChoice
    fingerprint: str  # of the model, as the client found it
    n_best: int
    shots: ShotSettings | None

    @classmethod
    def of(
        cls, inputs: ExtractionJob, model: OpenedModel, n_best: int, shots: ShotSettings | None
    ) -> "CaptionJob":
        """A worker may have another working folder and another home, so it is given whole paths."""
        choice, networks = model.choice, inputs.networks.values()
        files = {name_of(each.backbone): each.weights.path for each in networks if each.weights.path}
        run = choice.run if is_pretrained(choice.run) else str(Path(choice.run).absolute())
        choice = replace(choice, run=run, supplied=replace(choice.supplied, weights=WeightFinder(files)))
        return cls(**vars(inputs), model=choice, fingerprint=model.fingerprint, n_best=n_best, shots=shots)

    @property
    def other_megabytes(self) -> int:
        names = [each for each in self.backbones if each in LANGUAGE_MODELS]
        return max((backbone_spec(each).language_megabytes for each in names), default=_TRAINED_MEGABYTES)

    def open(self, slot: int, *, hosted: bool = False) -> "CaptionWorker":
        return CaptionWorker(self, slot, hosted)

    def probe(self) -> tuple[str | None, str | None]:
        run, code = self.model.run, self.model.supplied.model
        require(is_pretrained(run) or os.access(run, os.R_OK), f"it does not see the run {run}")
        if isinstance(code, OwnClass):
            require(code.file.is_file(), f"it does not see {code.file}")
        return super().probe()


class CaptionWorker(Worker):
    def __init__(self, job: CaptionJob, slot: int, hosted: bool) -> None:
        super().__init__(job, slot, hosted)
        self.order = job

    @cached_property
    def captioner(self) -> RawCaptioner:
        return RawCaptioner(self._model, self)

    @cached_property
    def _model(self) -> "TrainedModel":
        from .trained_model import HostedModel

        model = OpenedModel(self.order.model)
        require(
            model.fingerprint == self.order.fingerprint,
            f"{model.choice.run} has changed since the command started. "
            "If it is still training, caption with a copy.",
        )
        return HostedModel(model.about, self.host) if self.host else model.load(self.device)

    def search(self, n_best: int, videos: list[VideoData]) -> list[Any]:
        """In a GPU's host, as is `trace`."""
        return self._model.search_each(videos, n_best)

    def trace(self, tokens: Sequence[int], videos: list[VideoData]) -> list[object]:
        return [self._model.trace(each, tokens) for each in videos]


@dataclass(frozen=True)
class Finished(Outcome):
    progress: Progress | None = None


@dataclass(frozen=True)
class CaptionTask(VideoTask):
    """Its result is `Finished`, unless it fails. Each shot is also sent ahead as news."""

    start: Progress  # with no shots, and `first` the number that are done
    page: Path | None

    def run(self, opened: CaptionWorker, beat: Callable[..., None]) -> Outcome:
        captioner, order, start, source = opened.captioner, opened.order, self.start, self.start.source
        assert source is not None
        beat()
        try:
            if order.shots is None:
                shot, damage, no_page = captioner.whole(
                    source, order.n_best, beat, self.page and (start.id, self.page)
                )
                shots = [shot]
            else:
                (coming, damage), shots, no_page = (
                    captioner.shots(source, order.shots, order.n_best, beat, start.first),
                    [],
                    None,
                )
                for shot in coming:
                    beat(News(replace(start, first=start.first + len(shots), shots=[shot]).to_json()))
                    shots.append(shot)
        except VideoError as error:
            return Outcome("failed", str(error), "refused")
        if not has_stamp(source.path, start.stamp):
            return CHANGED
        status = "damaged" if damage else "ok"
        return Finished(
            status, progress=replace(start, shots=shots, status=status, cause=damage, no_page=no_page)
        )
