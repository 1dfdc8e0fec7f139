"""`extract_recipe`: all that a recipe's rows need of the videos, after an estimate of its size."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...artifacts.cache import Cache
from ...artifacts.errors import require
from ...artifacts.manifests import Manifest
from ...artifacts.own_code import Choice, name_of, parse_choice
from ...artifacts.variants import FEATURE_KINDS
from ...captioners.models.table import model_spec
from ...extractors.backbones.table import LANGUAGE_MODELS, backbone_spec
from ...extractors.video.settings import Sampling
from ...parsing.wording import counted
from ..arguments import PathLike, as_list, choices
from ..config import Config, ConfigSource, load_config
from ..console import note, size, warn
from ..extraction.api import extract
from ..extraction.request import DEFAULT_BACKBONE, WeightFiles, read_sampling
from ..extraction.summary import Summary
from ..sources.discovery import find_videos
from .recipe_file import RecipeFile, read_recipe

_FILE_BYTES = 10_000  # HDF5's own, and the provenance
# What depends on a clip's length is guessed for the benchmarks' ten seconds.
_SECONDS, _FRAMES, _TRACK_BYTES, _TDD_BYTES_A_CHANNEL = 10, 300, 1_000_000, 1_000
_USUAL_WIDTH, _VGG_CHANNELS = 2048, 512


@dataclass(frozen=True)
class Needs:
    features: list[Choice]
    tdd_backbones: list[Choice]
    transitions: bool


def recipe_needs(
    recipe: RecipeFile, cache: Cache | None, only: Iterable[Choice] = (), tdd: Choice | None = None
) -> Needs:
    """With `only`, of the rows that need no other features. It and `tdd` serve the rows that name none."""
    only, tdd, stored = choices(only), tdd and parse_choice(tdd), cache.variants() if cache else []
    # These can only be there already: what is named by its tag, imported, or of a class without its file.
    at_hand: set[Choice] = {each.label for each in stored}
    at_hand |= {each.name for each in stored if each.kind == "imported" or each.code}
    at_hand |= {
        each for row in recipe.rows for each in row.features if getattr(each, "typed", None) in at_hand
    }
    unnamed = only or [each.name for each in stored if each.kind in FEATURE_KINDS] or [DEFAULT_BACKBONE]
    rows = [row for row in recipe.rows if row.model and (not only or set(row.features) <= {*only, *at_hand})]
    named = ", ".join(dict.fromkeys("+".join(map(str, row.features)) for row in recipe.rows if row.features))
    require(bool(rows), f"no row of the recipe can train on these features. They need: {named or 'none'}.")
    features, backbones, transitions = [], [], False
    for row in rows:
        spec = model_spec(row.model or "")
        fitting = [name for name in unnamed if name in LANGUAGE_MODELS] or LANGUAGE_MODELS[:1]
        names = [n for n in row.features or (fitting if spec.pretrained else unnamed) if n not in at_hand]
        features, transitions = features + names, transitions or spec.transitions
        if spec.trajectories and (row.tdd or tdd) not in at_hand:
            with_maps = (name for name in names if backbone_spec(name).has_maps)
            backbones.append(row.tdd or tdd or next(with_maps, DEFAULT_BACKBONE))
    return Needs(list(dict.fromkeys(features)), list(dict.fromkeys(backbones)), transitions)


def estimate_bytes(needs: Needs, videos: int, sampling_of: Callable[[Choice], Sampling]) -> dict[str, int]:
    """By stage, for all the videos."""
    each = {}
    for name in needs.features:
        spec, sampling = backbone_spec(name), sampling_of(name)
        rows = _FRAMES if sampling.frames == "all" else sampling.frames
        rows = rows if sampling.fps is None else max(1, round(_SECONDS * sampling.fps))
        each[spec.name] = np.dtype(spec.dtype).itemsize * rows * (spec.width or _USUAL_WIDTH) + _FILE_BYTES
    if needs.tdd_backbones:
        each["tracks"] = _TRACK_BYTES
    for spec in map(backbone_spec, needs.tdd_backbones):
        channels = _VGG_CHANNELS if spec.family == "vgg" else spec.width or _USUAL_WIDTH
        each[f"TDD of {spec.name}"] = channels * _TDD_BYTES_A_CHANNEL
    return {name: videos * count for name, count in each.items()}


def extract_recipe(
    recipe: PathLike,
    videos: PathLike | Iterable[PathLike] = (),
    cache: PathLike | None = None,
    *,
    estimate_only: bool = False,
    features: str | Iterable[str] | None = None,
    tdd_backbone: str | None = None,
    weights: WeightFiles | None = None,
    config: ConfigSource = None,
    **options: Any,
) -> list[Summary]:
    """Extract what a recipe needs, with a pass and a summary for each TDD backbone. `options`: `extract`'s.

    With `features`, only the rows that need no others are served.
    """
    require(cache is not None, "name the cache with --cache DIR")
    read, store, paths = (
        read_recipe(recipe, load_config(config).sections),
        Cache(cache or ""),
        as_list(videos),
    )
    store.exists()  # which refuses a folder that is something else
    needs = recipe_needs(read, store, as_list(features), tdd_backbone)
    options["transitions"] = options.get("transitions") or needs.transitions
    if needs.features or needs.tdd_backbones:
        sampling = partial(read_sampling, Config(read.settings), options.get("frames"), options.get("fps"))
        found = (
            find_videos(paths, store.root, options.get("encoding")).videos
            if paths
            else Manifest(store).videos
        )
        _report_space(needs, store, len(found), sampling, refuse=not estimate_only)
    else:
        note("The recipe needs nothing more of the videos.")
        if not (options["transitions"] or options.get("captions") or options.get("splits")):
            return []
        paths = []  # which would get the default backbone
    if estimate_only:
        return []

    options |= {"config": read.settings, "features": needs.features}
    backbones, summaries = needs.tdd_backbones or [tdd_backbone], []
    for backbone in backbones:
        # Extraction refuses a file for a backbone that it does not use.
        unused = {
            name_of(each) for each in backbones if each and each != backbone and each not in needs.features
        }
        files = {name: file for name, file in (weights or {}).items() if name not in unused}
        summaries.append(extract(paths, cache, tdd_backbone=backbone, weights=files, **options))
    return summaries


def _report_space(
    needs: Needs, cache: Cache, videos: int, sampling: Callable[[Choice], Sampling], *, refuse: bool
) -> None:
    parts = estimate_bytes(needs, videos, sampling)
    free = shutil.disk_usage(next(each for each in (cache.root, *cache.root.parents) if each.exists())).free
    listed = ", ".join(f"{name} {size(count)}" for name, count in parts.items())
    total = sum(parts.values())
    note(f"Disk: about {size(total)} for {counted(videos, 'video')} ({listed}); {size(free)} free.")
    if total > free:
        # Only the features' size is sure enough to refuse on, and only if none of them is stored yet.
        stored = {each.name for each in cache.variants("features")}
        certain = sum(parts[name] for name in map(name_of, needs.features) if name not in stored)
        require(
            certain <= free or not refuse,
            f"the features need {size(certain)}, and {size(free)} is free. "
            "Put the cache elsewhere, or extract fewer with --features.",
        )
        warn("warning: that may not fit. If the disk fills, what is stored stays, and the command continues.")
