"""Parsed sentences in the cache: a file for each batch, named by the hash of its sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cache import Cache
from .files import digest
from .hdf5 import read_record
from .variants import Variant

Sentence = tuple[str, ...]


@dataclass(frozen=True)
class Parses:
    """A batch of sentences, end to end."""

    text: NDArray[np.uint8]  # UTF-8, a line for each sentence and a space between words
    heads: NDArray[np.int32]  # (words,)
    transitions: NDArray[np.int8]  # (2 × words,)


def store_parses(
    cache: Cache,
    variant: Variant,
    sentences: Sequence[Sentence],
    heads: Sequence[Sequence[int]],
    transitions: Sequence[Sequence[int]],
    provenance: Mapping[str, Any],
) -> None:
    text = "\n".join(map(" ".join, sentences)).encode()
    record = Parses(
        np.frombuffer(text, np.uint8),
        np.fromiter(chain.from_iterable(heads), np.int32),
        np.fromiter(chain.from_iterable(transitions), np.int8),
    )
    cache.store(variant, digest(text)[:32], record, provenance)


def read_transitions(cache: Cache, variant: Variant) -> dict[Sentence, list[int]]:
    found = {}
    for content in sorted(cache.contents(variant)):
        batch = read_record(cache.path(variant, content), Parses, skip=["heads"])
        moves, start = batch.transitions.tolist(), 0
        for line in batch.text.tobytes().decode().split("\n"):
            sentence = tuple(line.split(" "))
            found[sentence] = moves[start : start + 2 * len(sentence)]
            start += 2 * len(sentence)
    return found
