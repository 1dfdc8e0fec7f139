"""CIDEr-D (Vedantam et al., 2015, eq. 4), with document frequencies from the scored references."""

import numpy as np

from .ngrams import ORDERS, Floats, Integers, Overlap, ReferenceGrams

_SIGMA = 6.0


def cider(references: ReferenceGrams, lengths: Integers, overlaps: list[Overlap]) -> Floats:
    """Each video's score."""
    videos, sentences = len(lengths), len(references.video)
    similarity = np.zeros(sentences)
    for order, overlap in zip(references.orders, overlaps, strict=True):
        theirs, ours, known = order.counts, overlap.counts, len(order.keys)
        # The last place stands for n-grams in no reference, which weigh as if they were in one.
        frequency = np.bincount(order.pairs // videos, minlength=known + 1)
        weight = np.log(videos / np.maximum(frequency, 1)) ** 2
        their_weight, our_weight = weight[theirs.gram], weight[np.minimum(ours.gram, known)]
        clipped = np.minimum(overlap.pair_counts[order.pair_of_entry], theirs.count)
        product = np.bincount(theirs.sentence, clipped * theirs.count * their_weight, sentences)
        their_norm = np.bincount(theirs.sentence, theirs.count**2 * their_weight, sentences)
        our_norm = np.bincount(ours.sentence, ours.count**2 * our_weight, videos)
        norms = np.sqrt(their_norm * our_norm[references.video])
        similarity += product / np.where(norms > 0, norms, 1)
    # The toolkit measures length in bigrams, which differs for an empty sentence only: that scores 0.
    gaps = lengths[references.video] - references.lengths
    similarity *= np.exp(-(gaps**2) / (2 * _SIGMA**2))
    return 10 * np.bincount(references.video, similarity, videos) / (ORDERS * references.sizes)
