"""BLEU-1 to BLEU-4 (Papineni et al., 2002), with the COCO toolkit's closest reference length."""

import numpy as np

from .ngrams import ORDERS, Floats, Overlap, ReferenceGrams

# The toolkit adds these to each ratio's two sides. They show in a single video's score.
_TINY, _SMALL = 1e-15, 1e-9


def bleu_statistics(references: ReferenceGrams, overlap: Overlap) -> Floats:
    """(videos, 10): matched n-grams for each n, all n-grams for each n, length, reference length."""
    lengths, matched = overlap.lengths, []
    for order, matches in zip(references.orders, overlap.orders, strict=True):
        ours, most = matches.counts, np.zeros_like(matches.counts.count)
        np.maximum.at(most, matches.ours, order.counts.count[matches.theirs])
        matched.append(np.bincount(ours.sentence, np.minimum(most, ours.count), len(lengths)))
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
