"""Choosing the captions of a video that agree most with its others."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from ...parsing.tokens import spaced, words
from ..metrics.cider import Cider
from ..metrics.ngrams import ReferenceGrams

_VIDEOS_AT_ONCE = 200


def most_typical(
    captions: Mapping[str, Sequence[str]], count: int, by_character: bool
) -> dict[str, list[str]]:
    """Each video's `count` captions with the highest CIDEr-D against all of its captions, in their order."""
    sentences = [
        [words(spaced(text) if by_character else text) for text in each] for each in captions.values()
    ]
    grams = ReferenceGrams(sentences)
    cider, kept = Cider(grams), {id_: list(texts) for id_, texts in captions.items()}
    crowded = ((at, id_) for at, id_ in enumerate(captions) if len(captions[id_]) > count)
    while some := list(islice(crowded, _VIDEOS_AT_ONCE)):
        videos = [at for at, _ in some for _ in sentences[at]]
        scores = iter(cider(grams.overlap([each for at, _ in some for each in sentences[at]], videos)))
        for _, id_ in some:
            order = np.argsort([-next(scores) for _ in kept[id_]], kind="stable")
            kept[id_] = [kept[id_][at] for at in sorted(order[:count])]
    return kept
