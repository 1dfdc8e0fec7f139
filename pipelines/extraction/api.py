"""`extract`: everything that can be refused is checked first, and only then is the cache touched."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...artifacts.cache import Cache
from ...artifacts.damage import mark_repaired
from ...artifacts.errors import CacheError, require
from ...artifacts.features import Features
from ...artifacts.manifests import Manifest
from ...artifacts.own_code import Choice, parse_choice
from ...extractors.backbones.table import BACKBONES
from ...parsing.captions import read_caption_files
from ...parsing.formats.columns import CaptionOptions
from ..arguments import PathLike, as_list, choices, choose_cluster
from ..config import ConfigSource, load_config
from ..console import warn
from ..sources.discovery import find_videos
from ..sources.shards import Shard
from ..stages.keys import transitions_variant
from ..workers.runner import Runner
from ..workers.settings import JobSettings
from .calibrating import calibrate_missing
from .hashing import hash_on_workers
from .intake import Given, Intake
from .job import ExtractionJob
from .like import LikeRequest, warn_of_gaps
from .request import (
    DEFAULT_BACKBONE,
    Request,
    WeightFiles,
    default_maps_backbone,
    read_sampling,
    read_sections,
)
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
    features: Choice | Iterable[Choice] | None = None,
    frames: int | Literal["all"] | None = None,
    fps: float | None = None,
    trajectories: bool = False,
    tdd_backbone: Choice | None = None,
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
    encoding: str | None = None,
    segments: bool = False,
    like: PathLike | None = None,
) -> Summary:
    """Fill a cache with what it lacks, as `vidcap-extract` does.

    Each argument is the flag of the same name, and None stands for a flag not given. These differ:
    weights: from a backbone's name to its file. splits: from a split's name to the files that list it.
    config: a TOML file, or a mapping of sections. client: a `dask.distributed.Client`, which is left open.

    Unusable input raises `InputError` before any work. A video that fails does not: see `Summary.failed`.
    """
    require(cache is not None, "name the cache with --cache DIR")
    store, part, paths = Cache(cache or ""), Shard.parse(shard), as_list(videos)
    exists, cluster = store.exists(), choose_cluster(scheduler, client, workers)

    names = choices(features) or ([DEFAULT_BACKBONE] if paths and like is None else [])
    wanted = [("features", name) for name in names]
    if trajectories or tdd_backbone:
        wanted.append(("tdd", parse_choice(tdd_backbone or default_maps_backbone(names, store))))
    settings = load_config(config)
    sections = read_sections(
        settings, decode={"decoder": decoder}, network={"precision": precision, "device": device}
    )
    sampling = partial(read_sampling, settings, frames, fps)
    sampling()  # which refuses bad flags even where no backbone is wanted
    job_settings = settings.section(
        "job", JobSettings, workers=workers, strict=strict, timeout_seconds=timeout, retry_failed=retry_failed
    )
    if like is None:
        request = Request(wanted, sections, sampling, local=cluster is None)
    else:
        flags = {"--frames": frames, "--fps": fps, "--precision": precision, "--decoder": decoder}
        given = [
            flag
            for flag, value in (flags | {"--trajectories": trajectories or tdd_backbone}).items()
            if value
        ]
        require(not given, f"{' and '.join(given)} cannot go with --like, which decides what is extracted.")
        request = LikeRequest(Path(like), names, sections, local=cluster is None)
    if transitions:
        transitions_variant(sections["parsing"])  # which refuses a pipeline that is not installed

    split_files = tuple(
        (name, Path(file)) for name, files in (splits or {}).items() for file in as_list(files)
    )
    caption_files = [Path(file) for file in as_list(captions)]
    require(
        bool(request.wanted or caption_files or split_files or transitions),
        "nothing to do: give videos, --captions, or a stage to add to the cache",
    )
    require(
        not segments or bool(paths and caption_files), "--segments needs VIDEOS, and --captions with times."
    )
    found = find_videos(paths, exclude=store.root, encoding=encoding)
    warn(*found.notes)
    options = CaptionOptions(
        id_column, caption_column, split_column, split_files, encoding=encoding, timed=segments
    )
    files = read_caption_files(caption_files or found.archives, options)
    its_videos = found.videos if paths or not request.wanted else None
    intake = Intake(store, Given(its_videos, files if files.everything else None, segments, part))
    require(
        bool(paths or intake.manifest.videos or not request.wanted),
        f"{store.root} {'knows no video files' if exists else 'does not exist'}. Give the videos.",
    )
    require(
        not transitions or intake.has_captions, "--transitions needs captions. Give them with --captions."
    )
    request.fetch(weights or {}, store)

    intake = intake.store()
    transitions = transitions or (request.has_transitions and intake.has_captions)
    networks = {network.id: network for network in request.networks.values()}
    job = ExtractionJob(job_settings, sections, networks, str(store.root), parses=transitions)
    with Runner(job, cluster) as runner:
        return _work(request, job, intake, part, runner)


def _work(
    request: Request,
    job: ExtractionJob,
    intake: Intake,
    shard: Shard,
    runner: Runner,
) -> Summary:
    manifest, cache, inventory = intake.manifest, intake.manifest.cache, intake.inventory
    hash_on_workers(job, inventory, runner)
    videos = inventory.identify()
    if not isinstance(request, LikeRequest):
        calibrate_missing(job, list(videos.values()), runner)
    variants = request.variants(cache)
    summary = Summary(features=[variant.label for variant in variants if variant.kind == "features"])
    plan = VideoPlan(manifest, videos, variants, job, summary)
    parses = None
    if job.parses:
        texts = chain.from_iterable(intake.stored.captions.values())
        parses = ParsePlan(cache, transitions_variant(job.sections["parsing"]), texts, shard)

    def record() -> None:
        if request.wanted:  # reading captions alone leaves the summary of the videos standing
            others = {key: None for key in manifest.runs if not key.endswith(f"/{shard.count}")}
            manifest.record("runs", others | {str(shard): asdict(summary)})

    if tasks := len(plan.waiting) + len(parses.waiting if parses else ()):
        record()
        try:
            runner.start(job.backbones, job.device, plan.paths(), tasks)
            if parses and parses.waiting:
                parses.run(runner, summary)
            if plan.waiting:
                plan.run(runner, inventory)
        except BaseException:
            with suppress(CacheError):
                record()
            raise
    if variants:
        manifest.mark_repaired()
        for variant in (each for each in variants if each.name in BACKBONES and BACKBONES[each.name].hears):
            rows = Features(Manifest(cache), variant)
            summary.silent = [id_ for id_ in videos if id_ in rows and not rows[id_].any()]
        warn_of_gaps(
            cache, {id_: each.content for id_, each in videos.items() if id_ not in summary.failed}, variants
        )
    if parses:
        mark_repaired(cache, cache.folder(parses.variant))
    summary.finished = True
    with suppress(*[CacheError] * (not tasks)):  # a cache that lacks nothing may be read-only
        record()
    return summary
