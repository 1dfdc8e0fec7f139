"""MSVD's training captions with generated features, for the benchmarks of training and search."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.captioners.loader import VideoLoader
from vidcap.captioners.models.table import model_spec
from vidcap.captioners.settings import Sizes, TrainSettings
from vidcap.captioners.training.examples import Examples
from vidcap.captioners.training.numerics import trains_faster_in_bfloat16
from vidcap.captioners.training.trainer import Trainer
from vidcap.extractors.devices import has_native_bfloat16
from vidcap.parsing.captions import read_captions
from vidcap.parsing.formats.columns import CaptionOptions
from vidcap.parsing.tokenizers import WordTokenizer
from vidcap.parsing.tokens import with_words

ROWS, VOCABULARY = 25, 5000


def has_bfloat16(device: str) -> bool:
    return trains_faster_in_bfloat16(torch.device(device), has_native_bfloat16())


@dataclass(frozen=True)
class _ShortEpochs(Examples):
    batches: int

    def shuffled(
        self, batch_size: int, per_video: int, random: np.random.Generator
    ) -> list[NDArray[np.int64]]:
        return super().shuffled(batch_size, per_video, random)[: self.batches]


class MsvdShapes:
    def __init__(self, captions: Path, width: int) -> None:
        texts = with_words(read_captions([captions], CaptionOptions()).captions)
        commonest = WordTokenizer.fit([each for video in texts.values() for each in video], 1).words
        self.examples = Examples.of(texts, WordTokenizer(commonest[: VOCABULARY - len(WordTokenizer([]))]))
        self.sizes = Sizes(width, VOCABULARY, max(map(len, self.examples.sentences)), ROWS)

    def features(self) -> dict[str, NDArray[np.float32]]:
        """Noise, plus a code for each video's words, which gives a model something to tell."""
        random, examples = np.random.default_rng(0), self.examples
        counts = np.zeros((len(examples.ids), VOCABULARY), np.float32)
        for video, words in zip(examples.video, examples.sentences, strict=True):
            counts[video, words] += 1
        counts -= counts.mean(0)
        codes = counts @ random.standard_normal((VOCABULARY, self.sizes.feature_width), np.float32)
        codes /= codes.std(1, keepdims=True)
        noise = 0.3 * random.standard_normal((ROWS, self.sizes.feature_width), np.float32)
        return {each: code + noise for each, code in zip(examples.ids, codes, strict=True)}

    def trainer(
        self,
        name: str,
        features: Mapping[str, NDArray[np.float32]],
        batches: int,
        device: str,
        bfloat16: bool,
    ) -> Trainer:
        """The real trainer with every default, whose epochs end after `batches`. It keeps no feature."""
        spec, nothing = model_spec(name), Examples([], np.zeros(0, np.int64), [], None)
        torch.manual_seed(0)
        model = spec.build(spec.settings_class(), self.sizes)
        loader = VideoLoader([features], None, rows=ROWS, memory_bytes=0, device=device)
        short = _ShortEpochs(**vars(self.examples), batches=batches)
        settings = TrainSettings(**{**spec.training, "consistency": 0.0})  # one pass a step, as the baseline
        return Trainer(model, settings, loader, short, nothing, lambda _: 0.0, bfloat16=bfloat16)
