"""A model, loaded and ready for the videos of a cache or for raw ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ...artifacts.errors import InputError, VideoError
from ...artifacts.own_code import blaming
from ...captioners.batches import LazyCandidates, VideoBatch
from ...captioners.interface import Captioner
from ...captioners.loader import join_features
from ...captioners.search import Candidate, candidates, search_videos
from ..dataset.inputs import Inputs, VideoData
from ..runs.description import Description
from .results import Caption

_MEMORY_MEGABYTES = 256


class TrainedModel:
    def __init__(self, about: Description, model: Captioner[Any, Any], device: str) -> None:
        self.about, self._model, self._device = about, model.to(device).eval(), device

    def search(
        self, inputs: Inputs, ids: Sequence[str], n_best: int
    ) -> Iterator[tuple[str, list[Candidate]]]:
        self._check_width(inputs.width)
        loader = inputs.loader(self.about.sizes.rows, _MEMORY_MEGABYTES, self._device)
        return search_videos(self._model, loader, ids, self.about.search, n_best)

    def search_one(self, video: VideoData, n_best: int) -> list[Candidate]:
        with blaming(self.about.model):
            return candidates(self._model, self._batch(video), self.about.search, n_best)[0]

    def spell(self, found: Sequence[Candidate]) -> Caption:
        """Candidates whose tokens differ but whose text does not are given once."""
        limit, by_text = self.about.search.max_words or self.about.sizes.longest_caption, {}
        for tokens, score in found:
            text = self.about.tokenizer.decode(tokens)
            by_text.setdefault(text, Caption(text, score, unfinished=len(tokens) >= limit))
        best, *others = by_text.values()
        return replace(best, alternatives=tuple(others))

    def write_page(self, path: Path, video: VideoData, tokens: Sequence[int]) -> str | None:
        """Returns the cause, if the video cannot be drawn."""
        from ..pages.explain import write_page

        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with blaming(self.about.model):
                write_page(path, video, self.about, tokens, self._model.trace(self._batch(video), tokens))
        except VideoError as error:
            return f"no page: {error}"
        return None

    def _batch(self, video: VideoData) -> VideoBatch:
        features = join_features(video.id, [each.features for each in video.features], self.about.sizes.rows)
        self._check_width(features.shape[1])
        candidates = None if video.candidates is None else [LazyCandidates.of(video.candidates)]
        return VideoBatch(torch.from_numpy(features)[None].to(self._device), candidates)

    def _check_width(self, width: int) -> None:
        if width != (expected := self.about.sizes.feature_width):
            raise InputError(f"these features are {width:,} wide, and the run was trained on {expected:,}.")
