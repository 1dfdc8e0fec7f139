"""A run's model, loaded and ready for the videos of a cache or for raw ones."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from ...artifacts.errors import InputError
from ...captioners.batches import LazyCandidates, VideoBatch
from ...captioners.loader import VideoLoader, join_features
from ...captioners.models.table import model_spec
from ...captioners.search import beam_search, search_videos
from ..dataset.inputs import Inputs, VideoData
from ..runs.folder import Description

_MEMORY_BYTES = 256 * 2**20


class TrainedModel:
    def __init__(self, description: Description, weights: Mapping[str, Tensor], device: str) -> None:
        self._about, self._device = description, device
        with torch.random.fork_rng([]):
            model = model_spec(description.model).build(description.settings, description.sizes)
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            cause = str(error).splitlines()[-1].strip()[:200]
            raise InputError(f"the run's weights do not fit the model in its run.json: {cause}") from error
        self._model = model.to(device).eval()

    def text(self, words: Sequence[int]) -> str:
        return " ".join(self._about.vocabulary.decode(words))

    def search(self, inputs: Inputs, ids: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
        self._check_width(sum(each.width for each in inputs.features))
        loader = VideoLoader(
            inputs.features,
            inputs.candidates.read if inputs.candidates else None,
            rows=self._about.sizes.rows,
            memory_bytes=_MEMORY_BYTES,
            device=self._device,
        )
        return search_videos(self._model, loader, ids, self._about.search)

    def search_one(self, video: VideoData) -> list[int]:
        return beam_search(self._model, self._batch(video), self._about.search)[0]

    def write_page(self, path: Path, video: VideoData, words: Sequence[int]) -> None:
        from ..pages.explain import write_page
        from .raw import decode_settings

        trace = self._model.trace(self._batch(video), words)
        spelled = self._about.vocabulary.decode(words)
        write_page(path, video, decode_settings(self._about.recipe), spelled, trace, self._about.sizes.rows)

    def _batch(self, video: VideoData) -> VideoBatch:
        features = join_features(video.id, [each.features for each in video.features], self._about.sizes.rows)
        self._check_width(features.shape[1])
        candidates = None if video.candidates is None else [LazyCandidates.of(video.candidates)]
        return VideoBatch(torch.from_numpy(features)[None].to(self._device), candidates)

    def _check_width(self, width: int) -> None:
        if width != (expected := self._about.sizes.feature_width):
            raise InputError(f"these features are {width:,} wide, and the run was trained on {expected:,}.")
