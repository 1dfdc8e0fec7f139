"""How varied a system's captions are."""

from collections.abc import Iterable, Sequence

from ...parsing.tokens import spaced
from .ptb import tokenize


def sentences(texts: Iterable[str], by_character: bool) -> list[tuple[str, ...]]:
    """As the metrics read them: in lower case, and without punctuation."""
    return list(map(tuple, tokenize([spaced(text) if by_character else text for text in texts])))


def diversity(captions: Sequence[tuple[str, ...]], training: set[tuple[str, ...]]) -> dict[str, float]:
    """Of `sentences`: the mean "length" in words, the share that is "distinct", and the "vocabulary" used.

    With training captions, also the share that is "novel": not one of those.
    """
    figures = {
        "length": sum(map(len, captions)) / len(captions),
        "distinct": len(set(captions)) / len(captions),
        "vocabulary": len({word for caption in captions for word in caption}),
    }
    return (
        figures | {"novel": sum(each not in training for each in captions) / len(captions)}
        if training
        else figures
    )
