"""Captions to token ids and back. Each captioner names its tokenizer, and nothing else knows the ids."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..artifacts.errors import require
from .tokens import words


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


class WordTokenizer(Tokenizer):
    """Four special tokens, then the lower-case words of the training captions, commonest first."""

    special = SpecialTokens(_PAD, _START, _END, barred=(_PAD, _START, _UNKNOWN))
    unit = "word"

    def __init__(self, known: Iterable[str]) -> None:
        self.words = tuple(known)
        self._tokens = _SPELLED + self.words
        self._ids = {word: index for index, word in enumerate(self.words, len(_SPELLED))}

    @classmethod
    def fit(cls, captions: Sequence[str], min_count: int | None) -> Self:
        """Without `min_count`, the more text there is, the more often a word must occur."""
        counts = Counter(word for caption in captions for word in words(caption))
        affordable = (
            least
            for least, needed in _MIN_COUNTS.items()
            if len(captions) >= needed
            and sum(count for count in counts.values() if count >= least) / counts.total() >= _LEAST_COVERAGE
        )
        least = min_count or next(affordable, 1)
        kept = sorted((-count, word) for word, count in counts.items() if count >= least)
        require(bool(kept), f"no word occurs {least} times in training. Lower min_word_count in [train].")
        return cls(word for _, word in kept)

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        require(
            isinstance(saved, list) and all(isinstance(word, str) for word in saved),
            "vocabulary.json lists no words",
        )
        return cls(saved)

    def to_json(self) -> list[str]:
        return list(self.words)

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, caption: str) -> list[int]:
        return [self._ids.get(word, _UNKNOWN) for word in words(caption)]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self._tokens[index] for index in ids)

    def extended(self, captions: Sequence[str], min_count: int | None) -> Self:
        return type(self)(dict.fromkeys((*self.words, *self.fit(captions, min_count).words)))
