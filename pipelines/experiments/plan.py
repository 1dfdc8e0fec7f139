"""From a recipe and a cache to the runs that its table needs, each in a folder named for what it is."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError
from ...artifacts.files import digest
from ...artifacts.own_code import Choice, OwnClass, name_of
from ...captioners.models.table import model_spec
from ...parsing.splits import SPLITS
from ...parsing.tokens import with_words, words
from ..config import Config
from ..console import note, warn
from ..dataset.corpus import Corpus, open_corpus
from ..dataset.inputs import language_features
from ..identity import identity
from ..training.settings import first_release_settings, read_settings
from .recipe_file import RecipeFile, Row, merged

# On a row's name. Each seed has its own folder in it.
_NO_EFFECT = ("seed", "device", "memory_megabytes", "deterministic")


@dataclass(frozen=True)
class Data:
    """What a table needs to know of a row's corpus."""

    key: str  # changes with any caption, split, video or variant
    features: list[str]  # as NAME@TAG
    tdd: str | None
    videos: dict[str, int]  # by split
    training_captions: int
    references: dict[str, list[str]]  # of the split that is shown
    corpus: Corpus  # which every run trains on, whatever the cache is given meanwhile


@dataclass(frozen=True)
class Run:
    label: str
    out: Path
    init: Path | None
    arguments: dict[str, Any]  # the rest of `train`'s


@dataclass(frozen=True)
class PlannedRow:
    row: Row
    data: Data
    runs: list[Run]  # one a seed
    by_character: bool


def plan_rows(
    recipe: RecipeFile, cache: Path, out: Path, split: str, seeds: Sequence[int]
) -> dict[str, PlannedRow]:
    """By label. A row that the cache cannot serve is an error, unless it can be quoted as published."""
    corpora: dict[object, Data | InputError] = {}
    planned: dict[str, PlannedRow] = {}
    quoted: dict[str, InputError] = {}
    for row in recipe.rows:
        if row.model is None:
            continue
        spec = model_spec(row.model)
        needs = row.features, row.tdd if spec.trajectories else None, spec.trajectories, spec.transitions
        needs = *needs, spec.pretrained
        if needs not in corpora:
            try:
                corpora[needs] = _read_data(cache, split, *needs)
            except InputError as error:
                corpora[needs] = error
        if isinstance(data := corpora[needs], Data):
            planned[row.label] = _plan(row, data, planned[row.init] if row.init else None, out, seeds)
        elif row.published:
            quoted[row.label] = data
        else:
            raise InputError(f'"{row.label}" cannot run: {data}')
    if quoted and not planned:
        label, cause = next(iter(quoted.items()))
        raise InputError(f'no row can run. For "{label}": {cause} `vidcap-extract --recipe` adds all of it.')
    for label, cause in quoted.items():
        warn(f'"{label}" is only quoted, since {cause}')
    return planned


def _read_data(
    cache: Path,
    split: str,
    features: Sequence[Choice],
    tdd: Choice | None,
    trajectories: bool,
    transitions: bool,
    pretrained: bool,
) -> Data:
    if pretrained:
        features = [language_features(Cache.open(cache), features).label]
    corpus = open_corpus(cache, features, trajectories=trajectories, transitions=transitions, tdd=tdd)
    inputs, sentences = corpus.inputs, with_words(corpus.captions)
    ids = {name: sorted(each for each in sentences if corpus.splits[each] == name) for name in SPLITS}
    variants = inputs.spec.variants
    contents = [inputs.manifest.stored(each) for each in variants]
    videos = [
        (each, corpus.splits[each], corpus.captions[each], [stored[each] for stored in contents])
        for each in sorted(sentences)
    ]
    parses = corpus.transitions
    moves = parses and [
        list(parses[tuple(words(each))]) for id_ in sorted(sentences) for each in sentences[id_]
    ]
    return Data(
        digest(json.dumps([[each.key for each in variants], videos, moves]).encode()),
        [each.label for each in inputs.spec.features],
        inputs.spec.tdd and inputs.spec.tdd.label,
        {name: len(each) for name, each in ids.items()},
        sum(len(sentences[each]) for each in ids["train"]),
        {each: corpus.captions[each] for each in ids[split]},
        corpus,
    )


def _plan(row: Row, data: Data, source: PlannedRow | None, out: Path, seeds: Sequence[int]) -> PlannedRow:
    assert row.model is not None
    reading = model_spec(row.model), Config(row.settings), {} if source else None
    config, first = row.settings, first_release_settings(*reading)
    folder, earlier = (out / _name(row.model, each, data, source) for each in (config, merged(config, first)))
    if earlier.exists() and not folder.exists():
        note(f'"{row.label}" keeps {earlier}, of earlier defaults. For the new ones, choose another --out.')
        # A row that starts from another takes that one's search.
        folder, config = earlier, merged(config, {"train": first["train"]} if source else first)
    arguments = {"model": row.model, "features": data.features, "tdd": data.tdd, "config": config}
    arguments["cache"] = data.corpus
    runs = [
        Run(
            f"{row.label}, seed {seed}",
            folder / f"seed-{seed}",
            source and source.runs[index].out,
            arguments | {"seed": seed},
        )
        for index, seed in enumerate(seeds)
    ]
    by_character = read_settings(*reading)[1].by_character or bool(source and source.by_character)
    return PlannedRow(row, data, runs, by_character)


def _name(choice: Choice, config: Mapping[str, Any], data: Data, source: PlannedRow | None) -> str:
    """The label is no part of it, so recipes share the runs that they have in common."""
    model, train, search = read_settings(model_spec(choice), Config(config), {} if source else None)
    settings = [identity(model), identity(train, *_NO_EFFECT), identity(search)]
    parts = [name_of(choice), settings, data.key, source and source.runs[0].out.parent.name]
    parts += [choice.sha256] if isinstance(choice, OwnClass) else []
    return f"{name_of(choice)}-{digest(json.dumps(parts, sort_keys=True).encode())[:10]}"
