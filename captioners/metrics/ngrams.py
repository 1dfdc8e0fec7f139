"""Every sentence's n-grams as arrays of integers, counted once for both BLEU and CIDEr-D."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

ORDERS = 4
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Counts:
    """For one n, an entry for each distinct n-gram of each sentence."""

    sentence: Integers
    gram: Integers  # numbered as among the references; n-grams that they lack come after
    count: Integers


@dataclass(frozen=True)
class Order:
    """For one n, the n-grams of the references."""

    keys: Integers  # sorted; an n-gram's number is its place here
    counts: Counts
    pairs: Integers  # sorted `gram * videos + video`, for each n-gram that a video's references have
    first_entries: Integers  # of `counts`, for each pair, and then their number: a pair's lie together


@dataclass(frozen=True)
class Matches:
    """For one n, the predictions' n-grams, and each meeting of one with a reference of its video."""

    counts: Counts
    ours: Integers  # (meetings,): the entry of `counts`
    theirs: Integers  # (meetings,): the entry of the references' counts


@dataclass(frozen=True)
class Overlap:
    """What some predictions share with the references."""

    video: Integers  # (predictions,)
    lengths: Integers  # (predictions,)
    orders: list[Matches]


class ReferenceGrams:
    """The references of each video, as lists of words."""

    def __init__(self, references: Sequence[Sequence[Sequence[str]]]) -> None:
        sentences = list(chain.from_iterable(references))
        self.sizes = np.array([len(video) for video in references], np.int64)
        self.video = np.repeat(np.arange(len(references)), self.sizes)  # of each sentence
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self._numbers = numbers
        words, self.lengths, sentence, left = _flatten(sentences, numbers)
        self._base = len(numbers) + 1
        self.orders: list[Order] = []
        starts, grams = np.arange(len(words)), np.zeros(len(words), np.int64)
        for n in range(ORDERS):
            longer = left[starts] > n
            starts = starts[longer]
            grams = self._add_order(grams[longer] * self._base + words[starts + n], sentence[starts])

    def _add_order(self, keys: Integers, sentence: Integers) -> Integers:
        """Number and count n-grams, given each one's key and sentence. Returns their numbers.

        They come in the sentences' order, so one stable sort groups them by key, video and sentence.
        """
        ranked = _stable_order(keys)
        keys, sentence = keys[ranked], sentence[ranked]
        new_gram = _changes(keys)
        gram = np.cumsum(new_gram) - 1
        firsts = np.flatnonzero(new_gram | _changes(sentence))
        counts = Counts(sentence[firsts], gram[firsts], np.diff(firsts, append=len(keys)))
        pairs = counts.gram * len(self.sizes) + self.video[counts.sentence]
        new_pair = _changes(pairs)
        self.orders.append(
            Order(keys[new_gram], counts, pairs[new_pair], np.flatnonzero(np.append(new_pair, True)))
        )
        numbers = np.empty_like(gram)
        numbers[ranked] = gram
        return numbers

    def overlap(self, predictions: Sequence[Sequence[str]], videos: Sequence[int] | None = None) -> Overlap:
        """`videos` gives each prediction's video. By default there is one for each, in order."""
        video = np.arange(len(predictions)) if videos is None else np.array(videos, np.int64)
        numbers = defaultdict(count(self._base).__next__, self._numbers)
        words, lengths, sentence, left = _flatten(predictions, numbers)
        orders = []
        starts = np.arange(len(words))
        grams = own = np.zeros(len(words), np.int64)
        for n, order in enumerate(self.orders):
            longer = left[starts] > n
            starts = starts[longer]
            last = words[starts + n]
            # `own` tells apart the n-grams that no reference has: they count in CIDEr-D's norms.
            own = np.unique(own[longer] * (len(numbers) + 1) + last, return_inverse=True)[1]
            grams = _find(order.keys, grams[longer] * self._base + np.minimum(last, self._base - 1))
            grams = np.where(grams >= 0, grams, len(order.keys) + own)
            counts = _count(sentence[starts], grams)
            pair = _find(order.pairs, counts.gram * len(self.sizes) + video[counts.sentence])
            (shared,) = np.nonzero(pair >= 0)
            first, stop = order.first_entries[pair[shared]], order.first_entries[pair[shared] + 1]
            orders.append(Matches(counts, np.repeat(shared, stop - first), ranges(first, stop - first)))
        return Overlap(video, lengths, orders)


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """Each range of so many numbers from its start, one after another."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def _flatten(
    sentences: Sequence[Sequence[str]], numbers: defaultdict[str, int]
) -> tuple[Integers, Integers, Integers, Integers]:
    """All words' numbers, the sentences' lengths, and each word's sentence and distance from its end."""
    lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
    words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sentences)), np.int64)
    sentence = np.repeat(np.arange(len(sentences)), lengths)
    return words, lengths, sentence, np.cumsum(lengths)[sentence] - np.arange(len(words))


def _stable_order(keys: Integers) -> Integers:
    """Sorting values is several times as fast as `argsort`, so places ride along in spare low bits."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys << bits | np.arange(len(keys))) & ((1 << bits) - 1)


def _changes(values: Integers) -> NDArray[np.bool_]:
    return np.diff(values, prepend=-1) != 0


def _count(sentence: Integers, grams: Integers) -> Counts:
    base = grams.max(initial=0) + 1
    entries, counts = np.unique(sentence * base + grams, return_counts=True)
    return Counts(entries // base, entries % base, counts)


def _find(ordered: Integers, wanted: Integers) -> Integers:
    """The place of each wanted value, or -1."""
    places = np.searchsorted(ordered, wanted)
    return np.where(np.searchsorted(ordered, wanted, side="right") > places, places, -1)
