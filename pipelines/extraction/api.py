"""`extract`: everything that can be refused is checked first, and only then is the cache touched."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...artifacts.cache import Cache
from ...artifacts.damage import mark_repaired
from ...artifacts.errors import CacheError, require
from ...artifacts.manifests import Manifest
from ...parsing.captions import read_captions
from ...parsing.formats.columns import CaptionOptions
from ..arguments import PathLike, as_list
from ..config import ConfigSource, load_config
from ..console import note
from ..dataset.cached_captions import CaptionIntake
from ..sources.discovery import find_videos
from ..sources.inventory import Inventory
from ..sources.shards import Shard
from ..stages.keys import transitions_variant
from ..workers.runner import Runner
from .networks import DEFAULT_BACKBONE, Networks, WeightFiles
from .request import Request, default_tdd_backbone, read_request, read_sampling
from .sentences import ParsePlan
from .summary import Summary
from .videos import VideoPlan

if TYPE_CHECKING:
    from distributed import Client


def extract(
    videos: PathLike | Iterable[PathLike] = (),
    cache: PathLike | None = None,
    *,
    captions: PathLike | Iterable[PathLike] = (),
    features: str | Iterable[str] | None = None,
    frames: int | Literal["all"] | None = None,
    fps: float | None = None,
    trajectories: bool = False,
    tdd_backbone: str | None = None,
    transitions: bool = False,
    weights: WeightFiles | None = None,
    config: ConfigSource = None,
    precision: str | None = None,
    device: str | None = None,
    decoder: str | None = None,
    workers: int | None = None,
    scheduler: PathLike | None = None,
    client: "Client | None" = None,
    shard: str | tuple[int, int] | None = None,
    strict: bool | None = None,
    timeout: float | None = None,
    retry_failed: bool | None = None,
    splits: Mapping[str, PathLike | Iterable[PathLike]] | None = None,
    id_column: str | None = None,
    caption_column: str | None = None,
    split_column: str | None = None,
) -> Summary:
    """Fill a cache with what it lacks, as `vidcap-extract` does. None stands for a flag not given.

    Unusable input raises `InputError` before any work. A video that fails does not: see `Summary.failed`.
    `client` is a `dask.distributed.Client` to run on, which is left open.
    """
    require(cache is not None, "name the cache with --cache DIR")
    require(scheduler is None or client is None, "give either a scheduler or a client, not both")
    store, part, paths = Cache(cache or ""), Shard.parse(shard), as_list(videos)
    exists = store.exists()
    cluster = client if scheduler is None else os.fspath(scheduler)
    require(cluster is None or workers is None, "--workers is for this machine; a scheduler brings its own")

    names = as_list(features) or ([DEFAULT_BACKBONE] if paths else [])
    if trajectories and not tdd_backbone:
        tdd_backbone = default_tdd_backbone(names, store)
    settings = load_config(config)
    overrides = {
        "decode": {"decoder": decoder},
        "network": {"precision": precision, "device": device},
        "job": {
            "workers": workers,
            "strict": strict,
            "timeout_seconds": timeout,
            "retry_failed": retry_failed,
        },
    }
    sampling = read_sampling(settings, frames, fps)
    request = read_request(settings, names, tdd_backbone, transitions, sampling, overrides)
    request.check(local=cluster is None)
    if transitions:
        transitions_variant(request.parsing)  # which refuses a pipeline that is not installed

    split_files = tuple(
        (name, Path(file)) for name, files in (splits or {}).items() for file in as_list(files)
    )
    caption_files = [Path(file) for file in as_list(captions)]
    require(
        bool(request.backbones or caption_files or split_files or transitions),
        "nothing to do: give videos, --captions, or a stage to add to the cache",
    )
    options = CaptionOptions(id_column, caption_column, split_column, split_files)
    given = read_captions(caption_files, options) if caption_files or split_files else None
    found = find_videos(paths, exclude=store.root)
    for line in found.notes:
        note(line)

    manifest = Manifest(store)
    require(
        bool(paths or manifest.videos or not request.backbones),
        f"{store.root} {'knows no video files' if exists else 'does not exist'}. Give the videos.",
    )
    networks = Networks(request.backbones, weights, request.network)
    networks.check(store, tdd_backbone, local=cluster is None)
    if paths or not request.backbones:
        inventory = Inventory(manifest, found.videos, part)
    else:
        inventory = Inventory.of_cache(manifest, part)
    intake = CaptionIntake(store, given, {*manifest.ids(), *inventory.ids})
    require(
        not transitions or intake.has_captions, "--transitions needs captions. Give them with --captions."
    )

    store.create()
    intake.store()
    with Runner(request.new_job(store, networks), cluster) as runner:
        return _work(request, networks, manifest, inventory, intake, part, runner)


def _work(
    request: Request,
    networks: Networks,
    manifest: Manifest,
    inventory: Inventory,
    intake: CaptionIntake,
    shard: Shard,
    runner: Runner,
) -> Summary:
    cache, videos = manifest.cache, inventory.identify()
    networks.calibrate(cache, list(videos.values()), runner)
    variants = request.variants(cache, networks)
    summary = Summary(features=[variant.label for variant in variants if variant.kind == "features"])
    plan = VideoPlan(manifest, videos, variants, runner, summary)
    parses = None
    if request.transitions:
        texts = chain.from_iterable(intake.stored.captions.values())
        parses = ParsePlan(cache, transitions_variant(request.parsing), texts, shard)

    def record() -> None:
        if request.backbones:  # reading captions alone leaves the summary of the videos standing
            others = {key: None for key in manifest.runs if not key.endswith(f"/{shard.count}")}
            manifest.record("runs", others | {str(shard): asdict(summary)})

    if tasks := len(plan.waiting) + len(parses.waiting if parses else ()):
        record()
        try:
            runner.start(request.backbones, plan.paths(), tasks)
            if parses and parses.waiting:
                parses.run(runner, summary)
            if plan.waiting:
                plan.run(inventory)
        except BaseException:
            with suppress(CacheError):
                record()
            raise
    if variants:
        mark_repaired(cache, cache.manifests)
    if parses:
        mark_repaired(cache, cache.folder(parses.variant))
    summary.finished = True
    record()
    return summary
