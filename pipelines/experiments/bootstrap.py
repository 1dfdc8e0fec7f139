"""Paired bootstrap intervals for the difference between two rows' mean scores."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ...captioners.metrics.bleu import bleu, bleu_statistics
from ...captioners.metrics.cider import cider
from ...captioners.metrics.ngrams import ReferenceGrams
from ...captioners.metrics.ptb import tokenize
from ...captioners.metrics.rouge import rouge_l

Floats = NDArray[np.float64]
# Not METEOR: only its Java program can turn a resample's statistics into a score.
COMPARED = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L", "CIDEr")
RESAMPLES, _AT_ONCE = 5000, 100


class VideoStatistics:
    """What each video adds to a set's scores. CIDEr-D keeps the whole split's document frequencies."""

    def __init__(self, references: Mapping[str, Sequence[str]]) -> None:
        self._ids = list(references)
        tokens = iter(tokenize([text for texts in references.values() for text in texts]))
        self._tokens = [[next(tokens) for _ in texts] for texts in references.values()]
        self._grams = ReferenceGrams([list(map(_words, each)) for each in self._tokens])

    def __call__(self, predictions: Mapping[str, str]) -> Floats:
        """(videos, 12): BLEU's ten counts, ROUGE-L and CIDEr-D."""
        tokens = tokenize([predictions[each] for each in self._ids])
        overlap = self._grams.overlap(list(map(_words, tokens)))
        rouge = list(map(rouge_l, tokens, self._tokens))
        return np.column_stack([bleu_statistics(self._grams, *overlap), rouge, cider(self._grams, *overlap)])


def _words(tokens: list[str]) -> list[str]:
    return " ".join(tokens).split()  # as the toolkit's BLEU and CIDEr-D do, at no-break spaces too


def scores_of(counts: Floats, statistics: Floats) -> Floats:
    """counts: (resamples, videos). statistics: (runs, videos, 12). Returns (runs, resamples, COMPARED)."""
    sums = counts @ statistics
    return np.concatenate([bleu(sums[..., :-2]), sums[..., -2:] / statistics.shape[1]], -1)


def intervals(ours: Floats, theirs: Floats, *, paired_runs: bool) -> dict[str, tuple[float, float]]:
    """The central 95% of mean(ours) - mean(theirs), from each side's statistics (runs, videos, 12).

    Both sides get the same resample of the videos. Their runs are resampled too, or a lucky seed would
    pass for a better model: together if each of ours continues one of theirs, else apart.
    """
    random, videos = np.random.default_rng(0), ours.shape[1]

    def draw(count: int) -> Floats:
        return random.multinomial(count, np.full(count, 1 / count), _AT_ONCE).astype(np.float64)

    differences = []
    for _ in range(RESAMPLES // _AT_ONCE):
        counts, our_runs = draw(videos), draw(len(ours))
        their_runs = our_runs if paired_runs else draw(len(theirs))
        our_mean, their_mean = (
            np.einsum("br,rbm->bm", runs, scores_of(counts, side)) / len(side)
            for runs, side in ((our_runs, ours), (their_runs, theirs))
        )
        differences.append(our_mean - their_mean)
    lows, highs = np.quantile(np.concatenate(differences), (0.025, 0.975), axis=0).tolist()
    return dict(zip(COMPARED, zip(lows, highs, strict=True), strict=True))
