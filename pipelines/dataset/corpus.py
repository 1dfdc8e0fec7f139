"""What a captioner trains on: a cache's videos, joined with their captions, splits and transitions."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError, require
from ...artifacts.manifests import Manifest
from ...artifacts.own_code import Choice
from ...artifacts.transitions import Sentence, read_transitions
from ...artifacts.variants import Variant
from ...extractors.backbones.table import backbone_spec
from ...parsing.splits import assign_splits
from ...parsing.tokens import words
from ...parsing.wording import counted, listed
from ..arguments import PathLike
from ..console import note, warn
from .cached_captions import no_match, view
from .inputs import Inputs, choose_features, choose_tdd


@dataclass(frozen=True)
class Corpus:
    """As a path it is its cache's, so it can be given to `train` to hold the data as they were when read."""

    inputs: Inputs
    captions: dict[str, list[str]]  # of the videos in `splits`
    splits: dict[str, str]
    transitions: dict[Sentence, list[int]] | None

    def __fspath__(self) -> str:
        return str(self.inputs.manifest.cache.root)


def open_corpus(
    cache: PathLike,
    features: Choice | Sequence[Choice] | None,
    *,
    trajectories: bool = False,
    transitions: bool = False,
    tdd: Choice | None = None,
) -> Corpus:
    """Says what is left out and which splits were drawn. Errors give the command that is missing."""
    if isinstance(cache, Corpus):
        return cache
    opened = Cache.open(cache)
    variants = choose_features(opened, features)
    descriptors = choose_tdd(opened, tdd, variants) if trajectories else None
    inputs = Inputs(Manifest(opened), variants, descriptors)
    inputs.report_gaps()
    captions, splits = _captions(inputs)
    parses = _transitions(opened, captions) if transitions else None
    missing = {
        "trajectories": trajectories and not descriptors,
        "transitions": transitions and parses is None,
    }
    if lacking := [stage for stage, is_missing in missing.items() if is_missing]:
        raise InputError(
            f"this model needs {' and '.join(lacking)}, which the cache lacks for some or all of its videos. "
            f"Add them with:\n  {_command(inputs, cache, lacking)}"
        )
    return Corpus(inputs, captions, splits, parses)


def _captions(inputs: Inputs) -> tuple[dict[str, list[str]], dict[str, str]]:
    cache, known = inputs.manifest.cache, set(inputs.manifest.ids())
    seen = view(inputs.manifest, strict=True)
    command = shlex.join(["vidcap-extract", "--cache", str(cache.root), "--captions", "FILE"])
    require(bool(seen.captions), f"the cache has no captions. Add them with `{command}`.")
    ids = [id_ for id_ in inputs.ids if id_ in seen.captions]
    require(bool(ids), no_match(seen.captions, inputs.ids))
    if orphans := sorted(seen.captions.keys() - known):
        warn(f"Left out the captions of {counted(len(orphans), 'id')} with no video: {listed(orphans)}")
    if silent := [id_ for id_ in inputs.ids if id_ not in seen.captions]:
        warn(f"Left out {counted(len(silent), 'video')} with no caption: {listed(silent)}")
    splits, notes = assign_splits(ids, seen.splits)
    warn(*notes)
    _warn_of_leaks(inputs, splits)
    return {id_: seen.captions[id_] for id_ in splits}, splits


def _warn_of_leaks(inputs: Inputs, splits: dict[str, str]) -> None:
    contents, twins = inputs.manifest.members(inputs.spec.features[0]), defaultdict(dict)
    for id_, split in splits.items():
        twins[contents[id_]].setdefault(split, id_)
    leaks = [
        " = ".join(f"{id_} ({split})" for split, id_ in each.items())
        for each in twins.values()
        if len(each) > 1
    ]
    if leaks:
        warn(
            f"warning: the same content is in two splits, which flatters the scores: {listed(leaks, 20)}. "
            "Keep one of each, with `vidcap-cache remove --videos`."
        )


def _transitions(cache: Cache, captions: dict[str, list[str]]) -> dict[Sentence, list[int]] | None:
    """Those of the parser that has all the sentences; of several, the one that parsed last."""
    needed = {tuple(words(text)) for texts in captions.values() for text in texts} - {()}
    variants = sorted(cache.variants("transitions"), key=lambda each: -cache.folder(each).stat().st_mtime)
    for variant in variants:
        parses = read_transitions(cache, variant)
        if needed <= parses.keys():
            if len(variants) > 1:
                parser = variant.settings["parsing"]
                note(f"Using {variant.label}, by {parser['pipeline']} {parser['pipeline_version']}.")
            return parses
    return None


def _command(inputs: Inputs, cache: PathLike, stages: list[str]) -> str:
    command = ["vidcap-extract", "--cache", str(cache), *(f"--{stage}" for stage in stages)]
    if "trajectories" in stages:
        if not inputs.manifest.videos:
            command.insert(1, "VIDEOS")
        if variant := next(filter(_has_maps, inputs.spec.features), None):
            command += ["--tdd-backbone", variant.name]
            if file := variant.hints.get("weights"):
                command += ["--weights", f"{variant.name}={file}"]
    return shlex.join(command)


def _has_maps(variant: Variant) -> bool:
    return variant.kind == "features" and not variant.code and backbone_spec(variant.name).has_maps
