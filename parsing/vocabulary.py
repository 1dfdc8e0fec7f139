"""Words to numbers and back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

PAD, START, END, UNKNOWN = range(4)
_SPECIAL = ("<pad>", "<start>", "<end>", "<unknown>")  # no word can be spelled so
FIRST_WORD = len(_SPECIAL)


class Vocabulary:
    """The four special tokens, then `words`."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(words)
        self._tokens = _SPECIAL + self.words
        self._ids = {word: index for index, word in enumerate(self.words, FIRST_WORD)}

    @classmethod
    def build(cls, sentences: Iterable[Sequence[str]], min_count: int = 1) -> Self:
        """The words seen at least `min_count` times, commonest first, whatever the sentences' order."""
        counts = Counter(word for sentence in sentences for word in sentence)
        kept = [word for word, count in counts.items() if count >= min_count]
        return cls(sorted(kept, key=lambda word: (-counts[word], word)))

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, sentence: Sequence[str]) -> list[int]:
        """The words' ids, with no start or end token."""
        return [self._ids.get(word, UNKNOWN) for word in sentence]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self._tokens[index] for index in ids]

    def coverage(self, sentences: Iterable[Sequence[str]]) -> float:
        """The share of the running words that are known; 1 if there are none."""
        known = [word in self._ids for sentence in sentences for word in sentence]
        return sum(known) / len(known) if known else 1.0
