"""Paired bootstrap intervals for the difference between two systems' mean scores."""

import numpy as np

from .bleu import bleu
from .ngrams import Floats

# Not METEOR: only its Java program can turn a resample's statistics into a score.
COMPARED = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L", "CIDEr")
RESAMPLES, _AT_ONCE = 5000, 100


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
