"""BLEU-1 to BLEU-4 (Papineni et al., 2002), with the COCO toolkit's closest reference length."""

import numpy as np

from .ngrams import ORDERS, Floats, Integers, Overlap, ReferenceGrams

# The toolkit adds these to each ratio's two sides. They show in a single video's score.
_TINY, _SMALL = 1e-15, 1e-9


def bleu_statistics(references: ReferenceGrams, lengths: Integers, overlaps: list[Overlap]) -> Floats:
    """(videos, 10): matched n-grams for each n, all n-grams for each n, length, reference length."""
    matched = []
    for order, overlap in zip(references.orders, overlaps, strict=True):
        most = np.zeros(len(order.pairs), np.int64)
        np.maximum.at(most, order.pair_of_entry, order.counts.count)
        video = order.pairs % len(lengths)
        matched.append(np.bincount(video, np.minimum(most, overlap.pair_counts), len(lengths)))
    possible = [np.maximum(lengths - n, 0) for n in range(ORDERS)]
    distances = np.abs(references.lengths - lengths[references.video])
    ranked = np.lexsort((references.lengths, distances, references.video))  # a tie goes to the shorter
    closest = references.lengths[ranked[np.cumsum(references.sizes) - references.sizes]]
    return np.stack([*matched, *possible, lengths, closest], axis=1, dtype=np.float64)


def bleu(statistics: Floats) -> Floats:
    """(…, 4) scores, from one video's statistics or from their sum over a corpus."""
    precisions = (statistics[..., :ORDERS] + _TINY) / (statistics[..., ORDERS:-2] + _SMALL)
    ratio = (statistics[..., -2:-1] + _TINY) / (statistics[..., -1:] + _SMALL)
    brevity = np.exp(np.minimum(1 - 1 / ratio, 0))
    return np.cumprod(precisions, axis=-1) ** (1 / np.arange(1, ORDERS + 1)) * brevity
