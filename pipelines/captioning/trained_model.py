"""A model, loaded and ready for the videos of a cache or for raw ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...artifacts.errors import InputError, VideoError
from ...artifacts.own_code import blaming
from ...captioners.batches import LazyCandidates, VideoBatch
from ...captioners.interface import Captioner
from ...captioners.loader import chunks, join_features
from ...captioners.search import Candidate, candidates, search_videos, with_contrast
from ..dataset.inputs import Inputs, VideoData
from ..runs.description import Description
from ..workers.gpu_host import GpuHost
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

    def search_each(self, videos: Sequence[VideoData], n_best: int) -> list[list[Candidate]]:
        with blaming(self.about.model):
            batches = map(self._batch, chunks(videos, self._model.videos_at_once))
            return [
                each for one in batches for each in candidates(self._model, one, self.about.search, n_best)
            ]

    def trace(self, video: VideoData, tokens: Sequence[int]) -> object:
        as_searched = with_contrast(self._model, self._batch([video]), self.about.search)
        return self._model.trace(as_searched, tokens)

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
                write_page(path, video, self.about, tokens, self.trace(video, tokens))
        except VideoError as error:
            return f"no page: {error}"
        return None

    def _batch(self, videos: Sequence[VideoData]) -> VideoBatch:
        rows = self.about.sizes.rows
        features = np.stack(
            [join_features(one.id, [each.features for each in one.features], rows) for one in videos]
        )
        self._check_width(features.shape[2])
        candidates = [LazyCandidates.of(each.candidates) for each in videos if each.candidates]
        return VideoBatch(torch.from_numpy(features).to(self._device), candidates or None)

    def _check_width(self, width: int) -> None:
        if width != (expected := self.about.sizes.feature_width):
            raise InputError(f"these features are {width:,} wide, and the run was trained on {expected:,}.")


class HostedModel(TrainedModel):
    """For raw videos, with the network in the process that holds the GPU."""

    def __init__(self, about: Description, host: GpuHost) -> None:
        self.about, self._host = about, host
        host.call("search", (1,), [], loads=True)

    def search_each(self, videos: Sequence[VideoData], n_best: int) -> list[list[Candidate]]:
        return self._host.call("search", (n_best,), list(videos))

    def trace(self, video: VideoData, tokens: Sequence[int]) -> object:
        return self._host.call("trace", (tokens,), [video])[0]
