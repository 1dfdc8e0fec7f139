"""All the scores of a set of predictions, and a signature that says what they can be compared with."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ...artifacts.errors import require
from ...parsing.tokens import NO_SPACES, lacks_spaces, spaced
from ...parsing.wording import counted, quoted, some
from .bleu import bleu, bleu_statistics
from .cider import Cider
from .meteor import MeteorUnavailable
from .meteor import meteor as run_meteor
from .ngrams import Floats, ReferenceGrams
from .ptb import tokenize
from .rouge import rouge_l

METRICS_VERSION = 1  # raise it with any change that can move a score
_FEW_VIDEOS, _FEWEST_ALIKE = 10, 3
_SPECIAL_TOKEN = re.compile(
    r"</?(?:start|end|s|[bes]os|pad|unk)>|\[(?:CLS|SEP|PAD|UNK)\]|<\|\w+\|>", re.IGNORECASE
)


@dataclass(frozen=True)
class Scores:
    """Scores under COCO's keys and on its scale: of the whole set, and of each video."""

    corpus: dict[str, float]
    videos: dict[str, dict[str, float]]
    signature: str
    notes: list[str]


class CiderD:
    """CIDEr-D against references that are prepared once, as for validation after each epoch."""

    def __init__(self, references: Mapping[str, Sequence[str]], *, by_character: bool = False) -> None:
        self._by_character = by_character
        self._ids, self._tokens = list(references), _reference_tokens(references, by_character)
        self._grams = _grams(self._tokens)
        self._cider = Cider(self._grams)

    def score(self, predictions: Mapping[str, str]) -> float:
        tokens = _prediction_tokens(predictions, self._ids, self._by_character)
        return float(self._cider(self._grams.overlap(list(map(_words, tokens)))).mean())


class VideoStatistics(CiderD):
    """What each video adds to a set's scores, for resampling. CIDEr-D keeps the whole set's frequencies."""

    def __call__(self, predictions: Mapping[str, str]) -> Floats:
        """(videos, 12): BLEU's ten counts, ROUGE-L and CIDEr-D."""
        tokens = _tokenize([predictions[each] for each in self._ids], self._by_character)
        overlap, rouge = (
            self._grams.overlap(list(map(_words, tokens))),
            list(map(rouge_l, tokens, self._tokens)),
        )
        return np.column_stack([bleu_statistics(self._grams, overlap), rouge, self._cider(overlap)])


def score(
    predictions: Mapping[str, str],
    references: Mapping[str, Sequence[str]],
    *,
    meteor: bool = True,
    by_character: bool = False,
) -> Scores:
    """Score one prediction for each video of `references`, as the COCO caption toolkit would.

    by_character: in scripts without spaces, such as Chinese, each character is a word.
    """
    ids = list(references)
    theirs, ours = (
        _reference_tokens(references, by_character),
        _prediction_tokens(predictions, ids, by_character),
    )
    grams = _grams(theirs)
    overlap = grams.overlap(list(map(_words, ours)))
    notes = _warnings(ids, ours, theirs) + list(filter(None, [one_caption_note(list(predictions.values()))]))
    if marks := sorted({mark for text in predictions.values() for mark in _SPECIAL_TOKEN.findall(text)}):
        notes.append(f"The predictions hold {some(marks)}, which count as words, as in the COCO toolkit.")
    if not by_character and lacks_spaces([texts[0] for texts in references.values()]):
        notes.append(f"The scores mean little: {NO_SPACES}")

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
    return Scores(corpus, videos, _signature(theirs, "METEOR" in corpus, by_character), notes)


def one_caption_note(captions: Sequence[str]) -> str | None:
    """A model that has learnt nothing of the videos can still score well above zero."""
    counts = Counter(" ".join(text.lower().split()) for text in captions)
    for text, count in counts.most_common(1):
        if count >= _FEWEST_ALIKE and 2 * count > len(captions):
            return f"Most videos get the same caption: {count:,} of {len(captions):,} have {quoted(text)}."
    return None


def _tokenize(texts: list[str], by_character: bool) -> list[list[str]]:
    return tokenize(list(map(spaced, texts)) if by_character else texts)


def _reference_tokens(references: Mapping[str, Sequence[str]], by_character: bool) -> list[list[list[str]]]:
    require(bool(references), "there are no references to score against")
    bare = [id_ for id_, texts in references.items() if not texts or isinstance(texts, str)]
    require(not bare, f"each video needs a list of references, but not {some(bare)}")
    tokens = iter(_tokenize([text for texts in references.values() for text in texts], by_character))
    return [list(islice(tokens, len(texts))) for texts in references.values()]


def _prediction_tokens(predictions: Mapping[str, str], ids: list[str], by_character: bool) -> list[list[str]]:
    missing, extra = [id_ for id_ in ids if id_ not in predictions], sorted(predictions.keys() - ids)
    require(not missing, f"no prediction for {some(missing)}")
    require(not extra, f"no references for {some(extra)}")
    return _tokenize([predictions[id_] for id_ in ids], by_character)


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


def _signature(references: list[list[list[str]]], meteor: bool, by_character: bool) -> str:
    """The hash is of the references' tokens, so their ids, order and file layout do not change it."""
    videos = sorted("\n".join(sorted(map(" ".join, sentences))) for sentences in references)
    digest = hashlib.sha256("\0".join(videos).encode(errors="replace")).hexdigest()[:10]
    fields = {
        "videos": len(references),
        "refs": sum(map(len, references)),
        "refhash": digest,
        "tok": "ptb+characters" if by_character else "ptb",
        "meteor": "1.5" if meteor else "no",
        "metrics": f"coco-v{METRICS_VERSION}",
    }
    return "|".join(f"{name}:{value}" for name, value in fields.items())
