"""What a training reads: the corpus as tokens, by split, and its videos."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property

import torch

from ...artifacts.errors import InputError, require
from ...artifacts.files import digest
from ...captioners.settings import Sizes, TrainSettings
from ...captioners.training.examples import Examples
from ...captioners.training.self_critical import SelfCritical
from ...captioners.training.typical import most_typical
from ...parsing.splits import SPLITS
from ...parsing.tokenizers import Tokenizer
from ...parsing.tokens import NO_SPACES, lacks_spaces, with_words, words
from ...parsing.wording import counted
from ..console import note, warn
from ..dataset.corpus import Corpus
from .videos import TrainingVideos
from .warm_start import WarmStart


class TrainingData:
    def __init__(
        self,
        corpus: Corpus,
        tokenizer: type[Tokenizer],
        settings: TrainSettings,
        device: torch.device,
        start: WarmStart | None = None,
    ) -> None:
        self.corpus, inputs, self._by_character = corpus, corpus.inputs, settings.by_character
        self._texts = with_words(corpus.captions)
        _check_lengths(self._texts, settings.max_caption_words)
        self.ids = {
            split: sorted(each for each in self._texts if corpus.splits[each] == split) for split in SPLITS
        }
        if not self.ids["train"]:
            raise InputError(
                f"no video with a caption is in the training split ({len(self.ids['val'])} are in val, "
                f"{len(self.ids['test'])} in test). Give one with vidcap-extract --captions or --split."
            )
        training = [text for each in self.ids["train"] for text in self._texts[each]]
        self.tokenizer = (start.about.tokenizer.extended if start else tokenizer.fit)(
            training, settings.min_word_count
        )
        self._new_tokens = start and len(self.tokenizer) - start.about.sizes.vocabulary
        train, val = ({each: self._texts[each] for each in self.ids[split]} for split in ("train", "val"))
        if settings.typical_captions:
            train = most_typical(train, settings.typical_captions, settings.by_character)
        self.train, self.val = (
            Examples.of(each, self.tokenizer, corpus.transitions) for each in (train, val)
        )
        require(
            not settings.self_critical or len(self.ids["train"]) > 1,
            "self-critical training needs two training videos or more: for one, CIDEr-D is always 0.",
        )
        self.coverage = self.tokenizer.coverage(self.train.sentences)
        self.videos = TrainingVideos(inputs, self.ids, settings, device)
        longest = max(start.about.sizes.longest_caption if start else 0, *map(len, self.train.sentences))
        self.sizes = Sizes(
            inputs.width,
            len(self.tokenizer),
            longest,
            self.videos.rows,
            inputs.candidate_width,
            self.tokenizer.special,
        )

    @cached_property
    def fingerprint(self) -> str:
        """It changes with any caption, split or feature, but not with the cache's place."""
        moves = [self.train.transitions, self.val.transitions]
        captions = [[(id_, self.corpus.captions[id_]) for id_ in self.ids[split]] for split in SPLITS]
        return digest(json.dumps([captions, moves, self.videos.checksum()]).encode())[:32]

    def self_critical(self) -> SelfCritical:
        return SelfCritical(
            {each: self._texts[each] for each in self.ids["train"]}, self.tokenizer, self._by_character
        )

    def references(self, split: str) -> dict[str, list[str]]:
        return {each: list(self.corpus.captions[each]) for each in self.ids[split]}

    def report(self) -> None:
        counts = {split: sum(len(self._texts[each]) for each in ids) for split, ids in self.ids.items()}
        if wordless := sum(map(len, self.corpus.captions.values())) - sum(counts.values()):
            warn(f"Left out: {counted(wordless, 'caption')} with no word.")
        parts = (
            f"{split} {counted(len(ids), 'video')} ({counted(counts[split], 'caption')})"
            for split, ids in self.ids.items()
        )
        note(f"Split: {', '.join(parts)}.")
        if len(self.train) < counts["train"]:
            note(
                f"Learning from {len(self.train):,}: each video's most typical (typical_captions in [train])."
            )
        names = " + ".join(each.name for each in self.corpus.inputs.features)
        note(f"Features: {names}, {counted(self.sizes.rows, 'row')} of {self.sizes.feature_width:,} a video.")
        known = counted(self.tokenizer.count(), unit := self.tokenizer.unit)
        known += "" if self._new_tokens is None else f" ({self._new_tokens:,} new)"
        note(f"Vocabulary: {known}, covering {self.coverage:.1%} of the {unit}s in the training captions.")
        if not self._by_character and lacks_spaces([text for each in self._texts.values() for text in each]):
            warn(f"warning: {NO_SPACES}")
        if len(self.ids["val"]) < 2:
            warn("CIDEr needs at least two validation videos, so the last epoch is kept.")
        if not self.ids["test"]:
            warn("There is no test video, so there will be no test scores.")


def _check_lengths(captions: Mapping[str, Sequence[str]], max_words: int) -> None:
    for video_id, texts in captions.items():
        longest = max((len(words(text)) for text in texts if len(text) > max_words), default=0)
        require(
            longest <= max_words,
            f'a caption of "{video_id}" has {longest:,} words, and the limit is {max_words:,}. '
            "Shorten it, or raise max_caption_words in the [train] section of --config.",
        )
