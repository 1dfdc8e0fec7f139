"""All the scores of a set of predictions, and a signature that says what they can be compared with."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ...artifacts.errors import require
from ...parsing.wording import counted, some
from .bleu import bleu, bleu_statistics
from .cider import Cider
from .meteor import MeteorUnavailable
from .meteor import meteor as run_meteor
from .ngrams import Floats, ReferenceGrams
from .ptb import tokenize
from .rouge import rouge_l

METRICS_VERSION = 1  # raise it with any change that can move a score
_FEW_VIDEOS = 10


@dataclass(frozen=True)
class Scores:
    """Scores under COCO's keys and on its scale: of the whole set, and of each video."""

    corpus: dict[str, float]
    videos: dict[str, dict[str, float]]
    signature: str
    notes: list[str]


class CiderD:
    """CIDEr-D against references that are prepared once, as for validation after each epoch."""

    def __init__(self, references: Mapping[str, Sequence[str]]) -> None:
        self._ids, self._tokens = list(references), _reference_tokens(references)
        self._grams = _grams(self._tokens)
        self._cider = Cider(self._grams)

    def score(self, predictions: Mapping[str, str]) -> float:
        tokens = _prediction_tokens(predictions, self._ids)
        return float(self._cider(self._grams.overlap(list(map(_words, tokens)))).mean())


class VideoStatistics(CiderD):
    """What each video adds to a set's scores, for resampling. CIDEr-D keeps the whole set's frequencies."""

    def __call__(self, predictions: Mapping[str, str]) -> Floats:
        """(videos, 12): BLEU's ten counts, ROUGE-L and CIDEr-D."""
        tokens = tokenize([predictions[each] for each in self._ids])
        overlap, rouge = (
            self._grams.overlap(list(map(_words, tokens))),
            list(map(rouge_l, tokens, self._tokens)),
        )
        return np.column_stack([bleu_statistics(self._grams, overlap), rouge, self._cider(overlap)])


def score(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]], *, meteor: bool = True
) -> Scores:
    """Score one prediction for each video of `references`, as the COCO caption toolkit would."""
    ids = list(references)
    theirs, ours = _reference_tokens(references), _prediction_tokens(predictions, ids)
    grams = _grams(theirs)
    overlap = grams.overlap(list(map(_words, ours)))
    notes = _warnings(ids, ours, theirs)

    statistics = bleu_statistics(grams, overlap)
    corpus = {f"Bleu_{n}": float(value) for n, value in enumerate(bleu(statistics.sum(axis=0)), 1)}
    columns = dict(zip(corpus, bleu(statistics).T.tolist(), strict=True))
    if meteor:
        try:
            corpus["METEOR"], columns["METEOR"] = run_meteor(ours, theirs)
        except MeteorUnavailable as cause:
            notes.append(f"METEOR is left out: {cause}.")
    columns["ROUGE_L"] = list(map(rouge_l, ours, theirs))
    columns["CIDEr"] = Cider(grams)(overlap).tolist()
    corpus |= {key: sum(columns[key]) / len(ids) for key in ("ROUGE_L", "CIDEr")}
    videos = {id_: {key: column[index] for key, column in columns.items()} for index, id_ in enumerate(ids)}
    return Scores(corpus, videos, _signature(theirs, "METEOR" in corpus), notes)


def _reference_tokens(references: Mapping[str, Sequence[str]]) -> list[list[list[str]]]:
    require(bool(references), "there are no references to score against")
    bare = [id_ for id_, texts in references.items() if not texts or isinstance(texts, str)]
    require(not bare, f"each video needs a list of references, but not {some(bare)}")
    tokens = iter(tokenize([text for texts in references.values() for text in texts]))
    return [list(islice(tokens, len(texts))) for texts in references.values()]


def _prediction_tokens(predictions: Mapping[str, str], ids: list[str]) -> list[list[str]]:
    missing, extra = [id_ for id_ in ids if id_ not in predictions], sorted(predictions.keys() - ids)
    require(not missing, f"no prediction for {some(missing)}")
    require(not extra, f"no references for {some(extra)}")
    return tokenize([predictions[id_] for id_ in ids])


def _words(tokens: list[str]) -> list[str]:
    """`1 1/2` is one token, with a no-break space. The toolkit's BLEU and CIDEr-D split it again."""
    line = " ".join(tokens)
    return tokens if line.isascii() else line.split()


def _grams(references: list[list[list[str]]]) -> ReferenceGrams:
    return ReferenceGrams([list(map(_words, sentences)) for sentences in references])


def _warnings(ids: list[str], predictions: list[list[str]], references: list[list[list[str]]]) -> list[str]:
    notes = []
    weighs = "CIDEr-D weighs words by how few of the scored videos have them"
    if len(ids) == 1:
        notes.append(f"{weighs}, so for one video it is always 0.")
    elif len(ids) < _FEW_VIDEOS:
        notes.append(f"{weighs}, so for {len(ids)} videos it says little.")
    if empty := [id_ for id_, tokens in zip(ids, predictions, strict=True) if not tokens]:
        notes.append(f"Scored {counted(len(empty), 'prediction')} with no words: {some(empty)}.")
    if empty := [id_ for id_, sentences in zip(ids, references, strict=True) if not all(sentences)]:
        notes.append(f"A reference has no words for {counted(len(empty), 'video')}: {some(empty)}.")
    return notes


def _signature(references: list[list[list[str]]], meteor: bool) -> str:
    """The hash is of the references' tokens, so their ids, order and file layout do not change it."""
    videos = sorted("\n".join(sorted(map(" ".join, sentences))) for sentences in references)
    digest = hashlib.sha256("\0".join(videos).encode(errors="replace")).hexdigest()[:10]
    fields = {
        "videos": len(references),
        "refs": sum(map(len, references)),
        "refhash": digest,
        "tok": "ptb",
        "meteor": "1.5" if meteor else "no",
        "metrics": f"coco-v{METRICS_VERSION}",
    }
    return "|".join(f"{name}:{value}" for name, value in fields.items())
