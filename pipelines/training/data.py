"""What a training reads: the corpus as words, by split, and its videos, checked before any epoch."""

import json
import zlib
from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

from ...artifacts.errors import InputError, require
from ...artifacts.files import digest
from ...captioners.layers.standardizer import Standardizer
from ...captioners.loader import VideoLoader, choose_rows
from ...captioners.settings import Sizes, TrainSettings
from ...captioners.training.examples import Examples
from ...captioners.training.rewards import CiderReward
from ...captioners.training.self_critical import SelfCritical
from ...captioners.training.texts import choose_vocabulary, sentences_of
from ...parsing.splits import SPLITS
from ...parsing.vocabulary import Vocabulary
from ...parsing.wording import counted
from ..console import note, progress
from ..dataset.corpus import Corpus
from .warm_start import WarmStart


class TrainingData:
    def __init__(
        self, corpus: Corpus, settings: TrainSettings, device: torch.device, start: WarmStart | None = None
    ) -> None:
        self.corpus, inputs = corpus, corpus.inputs
        self._sentences = sentences_of(corpus.captions, settings.max_caption_words)
        self.ids = {
            split: sorted(each for each in self._sentences if corpus.splits[each] == split)
            for split in SPLITS
        }
        if not self.ids["train"]:
            raise InputError(
                f"no video with a caption is in the training split ({len(self.ids['val'])} are in val, "
                f"{len(self.ids['test'])} in test). Give one with vidcap-extract --captions or --split."
            )
        training = [sentence for each in self.ids["train"] for sentence in self._sentences[each]]
        self.vocabulary = choose_vocabulary(training, settings.min_word_count)
        self._new_words = None
        if start:
            self.vocabulary = Vocabulary(start.words(self.vocabulary.words))
            self._new_words = len(self.vocabulary) - start.about.sizes.vocabulary
        require(
            not settings.self_critical or len(self.ids["train"]) > 1,
            "self-critical training needs two training videos or more: for one, CIDEr-D is always 0.",
        )
        self.coverage = self.vocabulary.coverage(training)
        self.sizes = Sizes(
            sum(each.width for each in inputs.features),
            len(self.vocabulary),
            max(start.about.sizes.longest_caption if start else 0, *map(len, training)),
            settings.rows
            or choose_rows(len(each.times(id_)) for each in inputs.features for id_ in self.ids["train"]),
            inputs.candidates.channels if inputs.candidates else 0,
        )
        self.loader = VideoLoader(
            inputs.features,
            inputs.candidates.read if inputs.candidates else None,
            rows=self.sizes.rows,
            memory_bytes=settings.memory_megabytes * 2**20,
            device=device,
        )
        self.standardizer = Standardizer(self.sizes.feature_width)
        self._checksum = 0
        self.standardizer.fit(self._read_all(), [each.width for each in inputs.features])

    def _read_all(self) -> Iterator[Tensor]:
        """Yield the training videos. The others are read too, so that a bad one fails now, not at the end."""
        with progress("Reading features", len(self._sentences), "videos") as advance:
            for split in reversed(SPLITS):
                for video_id in self.ids[split]:
                    features = self.loader.features(video_id)
                    self._checksum = zlib.crc32(features.data, self._checksum)
                    if split == "train":
                        yield torch.from_numpy(features)
                    advance(1)

    @cached_property
    def fingerprint(self) -> str:
        """It changes with any caption, split or feature, but not with the cache's place."""
        moves = [self.examples(split).transitions for split in ("train", "val")]
        captions = [[(id_, self.corpus.captions[id_]) for id_ in self.ids[split]] for split in SPLITS]
        return digest(json.dumps([captions, moves, self._checksum]).encode())[:32]

    def examples(self, split: str) -> Examples:
        sentences = {each: self._sentences[each] for each in self.ids[split]}
        return Examples.of(sentences, self.vocabulary, self.corpus.transitions)

    def self_critical(self) -> SelfCritical:
        """The reward's references keep their rare words, which the vocabulary would make all alike."""
        reward = CiderReward({each: self._sentences[each] for each in self.ids["train"]})
        return SelfCritical(reward, self.vocabulary)

    def references(self, split: str) -> dict[str, list[str]]:
        return {each: list(self.corpus.captions[each]) for each in self.ids[split]}

    def report(self) -> None:
        counts = {split: sum(len(self._sentences[each]) for each in ids) for split, ids in self.ids.items()}
        if wordless := sum(map(len, self.corpus.captions.values())) - sum(counts.values()):
            note(f"Left out: {counted(wordless, 'caption')} with no word.")
        parts = (
            f"{split} {counted(len(ids), 'video')} ({counted(counts[split], 'caption')})"
            for split, ids in self.ids.items()
        )
        note(f"Split: {', '.join(parts)}.")
        names = " + ".join(each.name for each in self.corpus.inputs.features)
        note(f"Features: {names}, {counted(self.sizes.rows, 'row')} of {self.sizes.feature_width:,} a video.")
        known = counted(len(self.vocabulary.words), "word")
        known += "" if self._new_words is None else f" ({self._new_words:,} new)"
        note(f"Vocabulary: {known}, covering {self.coverage:.1%} of the words in the training captions.")
        if len(self.ids["val"]) < 2:
            note("CIDEr needs at least two validation videos, so the last epoch is kept.")
        if not self.ids["test"]:
            note("There is no test video, so there will be no test scores.")
