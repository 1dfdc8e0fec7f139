"""A run's model, loaded and ready for the videos of a cache or for raw ones."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from ...artifacts.errors import InputError
from ...captioners.batches import LazyCandidates, VideoBatch
from ...captioners.loader import join_features
from ...captioners.search import beam_search, search_videos
from ..dataset.inputs import Inputs, VideoData
from ..runs.description import Description

_MEMORY_MEGABYTES = 256


class TrainedModel:
    def __init__(self, description: Description, weights: Mapping[str, Tensor], device: str) -> None:
        self._about, self._device = description, device
        self._model = description.build(weights).to(device).eval()

    def search(self, inputs: Inputs, ids: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
        self._check_width(inputs.width)
        loader = inputs.loader(self._about.sizes.rows, _MEMORY_MEGABYTES, self._device)
        return search_videos(self._model, loader, ids, self._about.search)

    def search_one(self, video: VideoData) -> list[int]:
        return beam_search(self._model, self._batch(video), self._about.search)[0]

    def write_page(self, path: Path, video: VideoData, tokens: Sequence[int]) -> None:
        from ..pages.explain import write_page

        trace = self._model.trace(self._batch(video), tokens)
        write_page(path, video, self._about, tokens, trace)

    def _batch(self, video: VideoData) -> VideoBatch:
        features = join_features(video.id, [each.features for each in video.features], self._about.sizes.rows)
        self._check_width(features.shape[1])
        candidates = None if video.candidates is None else [LazyCandidates.of(video.candidates)]
        return VideoBatch(torch.from_numpy(features)[None].to(self._device), candidates)

    def _check_width(self, width: int) -> None:
        if width != (expected := self._about.sizes.feature_width):
            raise InputError(f"these features are {width:,} wide, and the run was trained on {expected:,}.")
