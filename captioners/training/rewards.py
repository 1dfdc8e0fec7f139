"""CIDEr-D as a reward: any number of captions of any training video, against fixed document frequencies."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

Gram = tuple[str, ...]
_ORDERS, _SIGMA = 4, 6.0
_END = "<end>"  # no word can be spelled so


def _grams(words: Sequence[str], ended: bool = True) -> Counter[Gram]:
    """The end counts as a word, or captions would learn to stop in the middle of a phrase."""
    tokens = (*words, _END) if ended else tuple(words)
    return Counter(tokens[at : at + n] for n in range(1, _ORDERS + 1) for at in range(len(tokens) - n + 1))


class CiderReward:
    def __init__(self, references: Mapping[str, Sequence[Sequence[str]]]) -> None:
        self._references = references
        videos: Counter[Gram] = Counter()
        for sentences in references.values():
            videos.update({gram for sentence in sentences for gram in _grams(sentence)})
        # Most n-grams are in one video, and weigh the same as those in none.
        self._rare = math.log(len(references))
        self._weights = {gram: self._rare - math.log(count) for gram, count in videos.items() if count > 1}

    def __call__(self, video_id: str, captions: Sequence[tuple[Sequence[str], bool]]) -> list[float]:
        """The score of each caption, given as its words and whether it ended before it was cut off."""
        references = self._references[video_id]
        having: defaultdict[Gram, list[tuple[int, float, float]]] = defaultdict(list)
        for index, reference in enumerate(references):
            for gram, value, share in self._vector(_grams(reference)):
                having[gram].append((index, value, share))
        scores = []
        for words, ended in captions:
            similarities = [0.0] * len(references)
            for gram, value, share in self._vector(_grams(words, ended)):
                for index, their_value, their_share in having.get(gram, ()):
                    similarities[index] += share * min(1, their_value / value) * their_share
            gaps = (len(words) + ended - len(reference) - 1 for reference in references)
            total = sum(
                similarity * math.exp(-(gap**2) / (2 * _SIGMA**2))
                for similarity, gap in zip(similarities, gaps, strict=True)
            )
            scores.append(10 * total / (_ORDERS * len(references)))
        return scores

    def _vector(self, grams: Counter[Gram]) -> list[tuple[Gram, float, float]]:
        """Each n-gram that has any weight, its TF-IDF, and that over the norm for its n."""
        values = {gram: count * self._weights.get(gram, self._rare) for gram, count in grams.items()}
        squares = [0.0] * (_ORDERS + 1)
        for gram, value in values.items():
            squares[len(gram)] += value**2
        return [(gram, value, value / squares[len(gram)] ** 0.5) for gram, value in values.items() if value]
