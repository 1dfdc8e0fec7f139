"""Dependency trees of the captioner's own tokens, by spaCy."""

import json
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Annotated, ClassVar

from annotated_types import Predicate

from ..artifacts.errors import InputError, require
from ..artifacts.settings import Settings
from .transitions import ROOT, projective

Parser = Callable[[Sequence[Sequence[str]]], list[list[int]]]

_Pipeline = Annotated[str, Predicate(str.strip), "a spaCy pipeline, such as en_core_web_sm"]  # pyright: ignore
_BATCH_SENTENCES = 256
# The stock components that the parser does not read. Any others may feed it, and are kept.
_UNNEEDED = (
    "tagger",
    "morphologizer",
    "attribute_ruler",
    "lemmatizer",
    "trainable_lemmatizer",
    "ner",
    "senter",
)


@dataclass(frozen=True)
class ParseSettings(Settings):
    """The `[parsing]` section."""

    VERSION: ClassVar[int] = 1

    pipeline: _Pipeline = "en_core_web_sm"  # an installed spaCy pipeline, or the folder of a saved one


def pipeline_version(settings: ParseSettings) -> str:
    """The pipeline's version, found without importing spaCy. `InputError` if it is not installed."""
    try:
        return metadata.version(settings.pipeline)
    except metadata.PackageNotFoundError:
        pass
    description = Path(settings.pipeline, "meta.json")
    if not description.is_file():
        install = shlex.join([sys.executable, "-m", "spacy", "download", settings.pipeline])
        raise InputError(
            f'the spaCy pipeline "{settings.pipeline}" is not installed. Install it with: {install}'
        )
    try:
        return str(json.loads(description.read_bytes())["version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{description} does not describe a spaCy pipeline: {error!r}") from error


def load_parser(settings: ParseSettings) -> Parser:
    """Load the pipeline. The result takes sentences of words, and gives each one's projective heads."""
    pipeline_version(settings)
    import spacy
    from spacy.tokens import Doc

    try:
        nlp = spacy.load(settings.pipeline, exclude=_UNNEEDED)
    except Exception as error:  # loading imports the named package, which may raise anything
        raise InputError(f'cannot load the spaCy pipeline "{settings.pipeline}": {error}') from error
    require(
        any("token.head" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names),
        f'the spaCy pipeline "{settings.pipeline}" has no dependency parser',
    )

    def parse(sentences: Sequence[Sequence[str]]) -> list[list[int]]:
        distinct = list(dict.fromkeys(map(tuple, sentences)))
        documents = (Doc(nlp.vocab, words=list(words)) for words in distinct)
        trees = {
            words: projective([ROOT if token.head.i == token.i else token.head.i for token in document])
            for words, document in zip(
                distinct, nlp.pipe(documents, batch_size=_BATCH_SENTENCES), strict=True
            )
        }
        return [list(trees[tuple(words)]) for words in sentences]

    return parse
