"""CIDEr-D (Vedantam et al., 2015, eq. 4), for scores and as the reward of self-critical training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .ngrams import ORDERS, Floats, Overlap, ReferenceGrams, ranges

_SIGMA = 6.0


class Cider:
    """Document frequencies come from all the references, whichever of their videos are then scored."""

    def __init__(self, references: ReferenceGrams) -> None:
        self._references, videos = references, len(references.sizes)
        self._firsts = np.cumsum(references.sizes) - references.sizes  # each video's first reference
        self._weights: list[Floats] = []  # for each n, the squared IDF of each n-gram
        self._norms: list[NDArray[Any]] = []  # and the squared norm of each reference
        for order in references.orders:
            # The last place stands for n-grams in no reference, which weigh as if they were in one.
            frequency = np.bincount(order.pairs // videos, minlength=len(order.keys) + 1)
            self._weights.append(np.log(videos / np.maximum(frequency, 1)) ** 2)
            squares = order.counts.count**2 * self._weights[-1][order.counts.gram]
            self._norms.append(np.bincount(order.counts.sentence, squares, len(references.video)))

    def __call__(self, overlap: Overlap) -> Floats:
        """Each prediction's score: the mean of its similarities to the references of its video."""
        references, count = self._references, len(overlap.video)
        firsts, sizes = self._firsts[overlap.video], references.sizes[overlap.video]
        # There is a similarity for each prediction and each of its references.
        prediction, reference = np.repeat(np.arange(count), sizes), ranges(firsts, sizes)
        offsets, similarity = np.cumsum(sizes) - sizes - firsts, np.zeros(len(reference))
        for order, matches, weights, their_norms in zip(
            references.orders, overlap.orders, self._weights, self._norms, strict=True
        ):
            ours, their_counts = matches.counts, order.counts.count[matches.theirs]
            weight = weights[np.minimum(ours.gram, len(order.keys))]
            terms = np.minimum(ours.count[matches.ours], their_counts) * their_counts * weight[matches.ours]
            places = offsets[ours.sentence[matches.ours]] + order.counts.sentence[matches.theirs]
            our_norms = np.bincount(ours.sentence, ours.count**2 * weight, count)
            norms = np.sqrt(their_norms[reference] * our_norms[prediction])
            similarity += np.bincount(places, terms, len(reference)) / np.where(norms > 0, norms, 1)
        # The toolkit measures length in bigrams, which differs for an empty sentence only: that scores 0.
        gaps = overlap.lengths[prediction] - references.lengths[reference]
        similarity *= np.exp(-(gaps**2) / (2 * _SIGMA**2))
        return 10 * np.bincount(prediction, similarity, count) / (ORDERS * sizes)
