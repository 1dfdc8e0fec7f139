"""`load_captioner`: a model that stays loaded, and captions one video at a time in this process."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from ...artifacts.errors import VideoError
from ...artifacts.own_code import Choice, parse_choice
from ...artifacts.stages import Source
from ...extractors.devices import explain_device
from ...extractors.video.array_reader import Frames
from ...extractors.video.settings import ShotSettings
from ..arguments import PathLike, choices
from ..config import ConfigSource, load_config
from ..console import warn
from ..runs.weights import WeightFinder
from .job import plan_inputs
from .opening import ModelChoice, OpenedModel, Supplied, check_n_best, one_device
from .raw import RawCaptioner
from .results import Caption, Shot


class LoadedCaptioner:
    """Made by `load_captioner`. Threads may share it: their calls take turns."""

    def __init__(self, captioner: RawCaptioner, cuts: ShotSettings) -> None:
        self._captioner, self._cuts, self._lock = captioner, cuts, threading.Lock()

    def caption(self, video: PathLike | bytes | Frames, *, n_best: int = 1) -> Caption:
        """Caption one video, or raise `VideoError` if it cannot be used.

        video: the path of a file or of a folder of frames, a file's bytes, or uint8 RGB frames as one
        array (frames, height, width, 3) or as a list. Frames are sampled as those of a file are.
        n_best: how many captions to find. All but the best are the result's `alternatives`.
        """
        check_n_best(n_best)
        with _opened(video) as source, self._turn(video):
            shot, damage, _ = self._captioner.whole(source, n_best)
        _warn_of(damage, video)
        assert shot.caption
        return shot.caption

    def shots(self, video: PathLike | bytes | Frames, *, n_best: int = 1) -> Iterator[Shot]:
        """Find the video's shots now, and caption each when it is asked for. Otherwise as `caption`."""
        check_n_best(n_best)
        with ExitStack() as stack, self._turn(video):
            shots, damage = self._captioner.shots(stack.enter_context(_opened(video)), self._cuts, n_best)
            still_open = stack.pop_all()
        _warn_of(damage, video)

        def in_turns() -> Iterator[Shot]:
            with still_open:
                while True:
                    with self._turn(video):
                        if (shot := next(shots, None)) is None:
                            return
                    yield shot

        return in_turns()

    @contextmanager
    def _turn(self, video: object) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except VideoError as error:
            raise VideoError(f"{_name(video)} cannot be captioned: {error}") from error


@contextmanager
def _opened(video: PathLike | bytes | Frames) -> Iterator[Source | Frames]:
    if isinstance(video, bytes | bytearray | memoryview):
        with tempfile.NamedTemporaryFile() as file:  # decoding opens its file several times
            file.write(video)
            file.flush()
            yield Source(file.name)
    else:
        yield Source(os.fspath(video)) if isinstance(video, str | os.PathLike) else video


def _name(video: object) -> str:
    return str(video) if isinstance(video, str | os.PathLike) else "the video"


def _warn_of(damage: str | None, video: object) -> None:
    if damage:
        warn(f"warning: {_name(video)} is damaged, and the recovered frames are used: {damage}")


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
    cuts, chosen_device = sections.section("shots", ShotSettings), one_device(device)
    opened = OpenedModel(ModelChoice(os.fspath(run), supplied, sections, beam, prompt))
    job = plan_inputs(opened.about.inputs, supplied, sections, device)

    where, leaves_a_gpu = explain_device(device or "auto")
    warn(*[f"Computing on {where}."] * leaves_a_gpu)  # it is otherwise quiet

    import torch

    # Loading a backbone sets torch's threads to the job's number, and these are the caller's to choose.
    job = replace(job, settings=replace(job.settings, threads=torch.get_num_threads()))
    return LoadedCaptioner(RawCaptioner(opened.load(chosen_device), job.open(0)), cuts)
