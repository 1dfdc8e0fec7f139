"""Measuring a network's activations on frames of the user's videos, which int8 needs for its ranges."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...artifacts.errors import InputError, VideoError, require
from ...artifacts.files import digest
from ...artifacts.stages import Source, Timeline
from ..video.decode import pick_frames
from ..video.settings import DecodeSettings, middles
from ..weights.files import Weights
from .finding import is_pinned
from .int8.activities import pack
from .int8.openvino_runtime import Int8Runner
from .int8.quantising import Activity
from .loading import build, choose_precision
from .pixels import normalise, resize_and_crop
from .runtime.graph import Graph
from .runtime.torch_runtime import GraphRunner
from .spec import BackboneSpec, Preprocessing
from .table import backbone_spec

_SAMPLES = {"frame": 16, "clip": 6}
_GENERATED = 2
_CHECKED = 4
_LEAST_COSINE = 0.95


def calibrate(
    name: str, weights: Weights, sources: Sequence[Source], decode: DecodeSettings, *, threads: int
) -> bytes:
    """The calibration for `load_backbone`, from a few of `sources`. Sets the process's torch threads.

    It changes the features, so it belongs in their key, and must be kept for the videos added later.
    """
    spec = backbone_spec(name)
    choose_precision(spec, "int8", "cpu")
    torch.set_num_threads(threads)
    built = build(spec, weights)
    graph, preprocessing = built.network, built.preprocessing
    assert isinstance(graph, Graph)

    def as_input(window: list[Tensor]) -> Tensor:
        return normalise((window[0] if spec.kind == "frame" else torch.stack(window))[None], preprocessing)

    real = [as_input(window) for window in _sample(spec, preprocessing, sources, decode)]
    generated = [as_input(window) for window in _generate(spec, preprocessing)]
    shape = tuple(real[0].shape)
    runner = GraphRunner(graph, choose_precision(spec, "auto", "cpu"), torch.device("cpu"), shape)
    with torch.inference_mode():
        activities = _measure(runner, real + generated)
        if not is_pinned(spec, weights):  # the others have been measured, and this takes seconds
            _check(name, runner, Int8Runner(graph, activities, preprocessing, shape, threads), real)
    return pack(activities, weights)


def _measure(runner: GraphRunner, inputs: list[Tensor]) -> list[Activity]:
    def summary(output: Tensor) -> Tensor:
        positions = output.movedim(1, -1).flatten(0, -2).float()
        return torch.stack([positions.amax(0), positions.mean(0)])

    by_input = [[summary(output) for output in runner.trace(one)] for one in inputs]
    by_step = [torch.stack(summaries, dim=1) for summaries in zip(*by_input, strict=True)]
    return [Activity(peaks.amax(0), means.mean(0)) for peaks, means in by_step]


def _check(name: str, exact: GraphRunner, rounded: Int8Runner, inputs: list[Tensor]) -> None:
    cosines = [
        torch.cosine_similarity(exact.features(one).float(), rounded.features(one))
        for one in inputs[:_CHECKED]
    ]
    cosine = float(torch.cat(cosines).mean())
    require(
        cosine >= _LEAST_COSINE,
        f"int8 would change the features of {name} too much with these weights: their cosine to the exact "
        f"ones is {cosine:.3f}, under {_LEAST_COSINE}. Use --precision auto.",
    )


def _sample(
    spec: BackboneSpec, preprocessing: Preprocessing, sources: Sequence[Source], settings: DecodeSettings
) -> list[list[Tensor]]:
    """Windows of prepared frames, from as many different videos as there are."""
    wanted = _SAMPLES[spec.kind]

    def around(timeline: Timeline) -> NDArray[np.int64]:
        centres = np.unique(middles(math.ceil(wanted / len(sources)), timeline))
        return np.add.outer(centres, spec.window.offsets).clip(0, timeline.frame_count - 1)

    windows: list[list[Tensor]] = []
    cause = "none was given"
    for source in sorted(sources, key=_shuffled):
        try:
            frames, timeline = pick_frames(
                source, settings, around, lambda each: resize_and_crop(each, preprocessing)
            )
        except VideoError as error:
            cause = f"{source.path}: {error}"
            continue
        windows += [[frames[index] for index in window] for window in around(timeline)]
        if len(windows) >= wanted:
            break
    if not windows:
        raise InputError(f"int8 is calibrated on the videos, but none of them can be decoded ({cause}).")
    return windows[:wanted]


def _shuffled(source: Source) -> str:
    """Neighbours in a folder are often alike. Only the name counts, so that moving files changes nothing."""
    return digest(ascii((Path(source.path).name, source.start_seconds, source.end_seconds)).encode())


def _generate(spec: BackboneSpec, preprocessing: Preprocessing) -> Iterator[list[Tensor]]:
    """Busy, bright pictures, so that ranges taken from a few dull videos do not clip those added later."""
    random = np.random.default_rng(0)
    height, width = preprocessing.crop
    length = spec.window.length
    for number in range(1, _GENERATED + 1):
        picture = np.zeros((height, width + 2 * length, 3), np.uint8)
        for size in np.geomspace(height, 4 << number, 600 >> number):
            top, left = random.integers(-size // 2, picture.shape[:2])
            bottom, right = np.array([top, left]) + random.integers(1, size + 1, 2)
            colour = random.integers(0, 256, 3)
            picture[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)] = colour
        yield [torch.from_numpy(picture[:, 2 * step : 2 * step + width].copy()) for step in range(length)]
