"""`load_captioner`: a model that stays loaded, and captions one video at a time in this process."""

import os
import tempfile
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ...artifacts.errors import VideoError
from ...artifacts.own_code import Choice, blaming, parse_choice
from ...artifacts.stages import Source
from ...artifacts.variants import Variant
from ...extractors.video.array_reader import Frames
from ..arguments import PathLike, choices
from ..config import ConfigSource, load_config
from ..console import warn
from ..dataset.inputs import VideoData
from ..extraction.job import ExtractionJob
from ..runs.weights import WeightFinder
from ..stages.records import make_records
from ..stages.table import STAGES
from .opening import Supplied, check_n_best, open_model
from .raw import plan_inputs
from .results import Caption

if TYPE_CHECKING:
    from .trained_model import TrainedModel


class LoadedCaptioner:
    """Made by `load_captioner`. Threads may share it: their calls take turns."""

    def __init__(self, model: "TrainedModel", variants: Iterable[Variant], job: ExtractionJob) -> None:
        self._model, self._variants, self._job, self._turn = model, list(variants), job, threading.Lock()
        worker = job.open(0)
        self._backbones = {
            each: worker.backbone(each) for each in self._variants if STAGES[each.kind].backbone
        }

    def caption(self, video: PathLike | bytes | Frames, *, n_best: int = 1) -> Caption:
        """Caption one video, or raise `VideoError` if it cannot be used.

        video: the path of a file or of a folder of frames, a file's bytes, or uint8 RGB frames as one
        array (frames, height, width, 3) or as a list. Frames are sampled as those of a file are.
        n_best: how many captions to find. All but the best are the result's `alternatives`.
        """
        check_n_best(n_best)
        if isinstance(video, bytes | bytearray | memoryview):
            with tempfile.NamedTemporaryFile() as file:  # decoding opens its file several times
                file.write(video)
                file.flush()
                return self._caption(Source(file.name), "the video", n_best)
        if isinstance(video, str | os.PathLike):
            return self._caption(Source(os.fspath(video)), os.fspath(video), n_best)
        return self._caption(video, "the video", n_best)

    def _caption(self, source: Source | Frames, name: str, n_best: int) -> Caption:
        about = self._model.about
        with self._turn, blaming(about.model):
            try:
                made = list(make_records(source, self._variants, self._backbones, limits=self._job.sections))
                damage = made[-1].decoded and made[-1].decoded.damage
                if damage and self._job.settings.strict:
                    raise VideoError(damage)
            except VideoError as error:
                raise VideoError(f"{name} cannot be captioned: {error}") from error
            if damage:
                warn(f"warning: {name} is damaged, and the recovered frames are used: {damage}")
            video = VideoData.of(name, None, about.inputs, {each.variant: each.record for each in made}, None)
            return self._model.spell(self._model.search_one(video, n_best))


def load_captioner(
    run: PathLike,
    *,
    prompt: str | None = None,
    beam: int | None = None,
    weights: Mapping[str, PathLike] | None = None,
    config: ConfigSource = None,
    device: str | None = None,
    model: Choice | None = None,
    features: Choice | Iterable[Choice] | None = None,
    allow_changed_code: bool = False,
) -> LoadedCaptioner:
    """Load a run, or "smolvlm2" with no training, and its backbones. The arguments are those of `caption`.

    It starts no other process, so a video that crashes or hangs the decoder does so to the caller.
    Raises `VidcapError`.
    """
    sections, model = load_config(config), None if model is None else parse_choice(model)
    supplied = Supplied(WeightFinder(weights or {}), model, choices(features), allow_changed_code)
    trained = open_model(run, supplied, sections, beam=beam, prompt=prompt, device=device)
    variants, job = plan_inputs(trained.about.inputs, supplied, sections, device)

    import torch

    # Loading a backbone sets torch's threads to the job's number, and these are the caller's to choose.
    job = replace(job, settings=replace(job.settings, threads=torch.get_num_threads()))
    return LoadedCaptioner(trained, variants, job)
