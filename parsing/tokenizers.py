"""Captions to token ids and back. Each captioner names its tokenizer, and nothing else knows the ids."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

from ..artifacts.errors import require
from .tokens import JOINER, spaced, unspaced, words


@dataclass(frozen=True)
class SpecialTokens:
    """The ids that are not text. Any of the first three may be the same."""

    pad: int
    start: int
    end: int
    barred: tuple[int, ...] = ()  # never written into a caption, such as the unknown word


class Tokenizer(ABC):
    """The base of a tokenizer. It is fitted to the training captions, and saved in the run as JSON."""

    special: SpecialTokens
    unit = "token"  # as notes and reports call them

    @classmethod
    @abstractmethod
    def fit(cls, captions: Sequence[str], min_count: int | None) -> Self:
        """One for these training captions. `min_count` is the setting `min_word_count`."""

    @classmethod
    @abstractmethod
    def from_json(cls, saved: Any) -> Self:
        """The one whose `to_json` gave `saved`."""

    @abstractmethod
    def to_json(self) -> Any:
        """All that it has learnt, as lists, dicts, text and numbers."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of ids, special ones included."""

    @abstractmethod
    def encode(self, caption: str) -> list[int]:
        """The caption's ids, with no start or end token."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str:
        """The caption as a user should see it."""

    def extended(self, captions: Sequence[str], min_count: int | None) -> Self:
        """For `--init`: one in which these ids keep their meaning, and new ones may follow them."""
        return self

    def count(self) -> int:
        """The number of ids that stand for text."""
        return len(self) - len({self.special.pad, self.special.start, self.special.end, *self.special.barred})

    def coverage(self, encoded: Iterable[Sequence[int]]) -> float:
        """The share of these captions' tokens that a model could write."""
        allowed = [token not in self.special.barred for caption in encoded for token in caption]
        return sum(allowed) / len(allowed) if allowed else 1.0


_PAD, _START, _END, _UNKNOWN = range(4)
_SPELLED = ("<pad>", "<start>", "<end>", "<unknown>")  # no word can be spelled so
# A word's least count, by the least number of captions. With little text, a rare word may be all that
# tells one video from another.
_MIN_COUNTS = {3: 10_000, 2: 1_000}
_LEAST_COVERAGE = 0.9
_COMPOUND = re.compile(r"(?<![\w'])[\w']++(?:(?:[-/&]|(?<=\d)[.,:](?=\d))[\w']++)+")
_MOST_PARTS = 5


class WordTokenizer(Tokenizer):
    """Four special tokens, then the lower-case words of the training captions, commonest first.

    "t-shirt" is two words, which `decode` joins as the training captions mostly did. Such compounds have no
    ids, and are saved after the words.
    """

    special = SpecialTokens(_PAD, _START, _END, barred=(_PAD, _START, _UNKNOWN))
    unit = "word"

    def __init__(self, known: Iterable[str]) -> None:
        known = list(known)
        self.words = tuple(each for each in known if not JOINER.search(each))
        self._compounds = {tuple(words(each)): each for each in known if JOINER.search(each)}
        self._tokens = _SPELLED + self.words
        self._ids = {word: index for index, word in enumerate(self.words, len(_SPELLED))}

    @classmethod
    def fit(cls, captions: Sequence[str], min_count: int | None) -> Self:
        """Without `min_count`, the more text there is, the more often a word must occur."""
        counts = Counter(chain.from_iterable(map(cls._cut, captions)))
        affordable = (
            least
            for least, needed in _MIN_COUNTS.items()
            if len(captions) >= needed
            and sum(count for count in counts.values() if count >= least) / counts.total() >= _LEAST_COVERAGE
        )
        least = min_count or next(affordable, 1)
        kept = sorted((-count, word) for word, count in counts.items() if count >= least)
        require(bool(kept), f"no word occurs {least} times in training. Lower min_word_count in [train].")
        return cls([*(word for _, word in kept), *_usual_compounds(captions)])

    @staticmethod
    def _cut(caption: str) -> list[str]:
        return words(caption)

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        require(
            isinstance(saved, list) and all(isinstance(word, str) for word in saved),
            "vocabulary.json lists no words",
        )
        return cls(saved)

    def to_json(self) -> list[str]:
        return [*self.words, *self._compounds.values()]

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, caption: str) -> list[int]:
        return [self._ids.get(word, _UNKNOWN) for word in self._cut(caption)]

    def decode(self, ids: Sequence[int]) -> str:
        left, written = tuple(self._tokens[index] for index in ids), []
        while left:
            length = next((n for n in range(_MOST_PARTS, 1, -1) if left[:n] in self._compounds), 1)
            written.append(self._compounds.get(left[:length], left[0]))
            left = left[length:]
        return " ".join(written)

    def extended(self, captions: Sequence[str], min_count: int | None) -> Self:
        return type(self)(dict.fromkeys((*self.to_json(), *self.fit(captions, min_count).to_json())))


class CharacterTokenizer(WordTokenizer):
    """For `by_character`: in scripts without spaces, each character is a word."""

    @staticmethod
    def _cut(caption: str) -> list[str]:
        return words(spaced(caption))

    def decode(self, ids: Sequence[int]) -> str:
        return unspaced(super().decode(ids))


def _usual_compounds(captions: Sequence[str]) -> list[str]:
    """Each in its commonest spelling, where its words are joined so at least as often as not."""
    joined = Counter(
        each for text in filter(JOINER.search, captions) for each in _COMPOUND.findall(text.lower())
    )
    usual = {
        parts: each
        for each, _ in joined.most_common()[::-1]
        if 1 < len(parts := tuple(words(each))) <= _MOST_PARTS
    }
    firsts, together = {parts[0] for parts in usual}, Counter()
    for own in map(words, captions if usual else ()):
        starts = [at for at, word in enumerate(own) if word in firsts]
        together.update(
            tuple(own[at:end]) for at in starts for end in range(at + 2, min(at + _MOST_PARTS, len(own)) + 1)
        )
    return sorted(each for parts, each in usual.items() if 2 * joined[each] >= together[parts])
