"""`caption`: a model's captions for raw videos, or for the videos of a cache."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from ...artifacts.archives import exists
from ...artifacts.errors import require
from ...artifacts.files import digest
from ...artifacts.manifests import Video
from ...artifacts.own_code import Choice, blaming, parse_choice
from ...extractors.video.settings import ShotSettings
from ...parsing.splits import SPLITS
from ...parsing.wording import counted, listed
from ..arguments import PathLike, as_list, choices, choose_cluster
from ..config import ConfigSource, load_config
from ..console import note, progress, warn
from ..dataset.inputs import Inputs, matching_inputs
from ..pages.index import write_index
from ..runs.folder import RunFolder
from ..runs.weights import WeightFinder
from ..sources.content import stamp
from ..sources.discovery import FoundVideo, find_videos
from ..sources.naming import assign_ids
from ..sources.shards import Shard
from ..workers.resources import announce_device
from ..workers.runner import Runner
from ..workers.tasks import Task
from .cached import cached_videos, caption_cached
from .collecting import Collector, OnShot
from .job import CaptionJob, CaptionTask, Finished, plan_inputs
from .journal import Journal, Progress
from .opening import ModelChoice, OpenedModel, Supplied, check_n_best, is_pretrained, one_device
from .output import Output, check_target, files_for, journal_folder, plain_name
from .results import Captioned

if TYPE_CHECKING:
    from distributed import Client


def caption(
    run: PathLike,
    videos: PathLike | Iterable[PathLike] = (),
    *,
    cache: PathLike | None = None,
    split: str | None = None,
    beam: int | None = None,
    explain: PathLike | None = None,
    weights: Mapping[str, PathLike] | None = None,
    config: ConfigSource = None,
    device: str | None = None,
    model: Choice | None = None,
    features: Choice | Iterable[Choice] | None = None,
    allow_changed_code: bool = False,
    encoding: str | None = None,
    prompt: str | None = None,
    n_best: int | None = None,
    shots: bool = False,
    to: PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: PathLike | None = None,
    client: "Client | None" = None,
    shard: str | tuple[int, int] | None = None,
    timeout: float | None = None,
    on_shot: OnShot | None = None,
) -> Captioned:
    """Caption raw `videos` (files or folders), or those of a `cache`, or of one `split` of it.

    Each argument is the flag of `vidcap-caption` of the same name. Raw videos are extracted as the run's
    cache was.
    run: a folder that `train` wrote, or "smolvlm2" for the pretrained model with no training.
    n_best: how many captions of each video the result's `scored` holds.
    weights: from a backbone's name to its file. explain: a folder for one HTML page a video.
    model, features: FILE.py:Class, for a run that was made with a class of the user's own.
    shots: caption each shot, in the result's `shots`. client: a Dask client, which is left open.
    on_shot: called with each id and `Shot` as soon as all before it, by id and time, have been.

    A video that cannot be read is listed in the result's `failures`; anything else raises `VidcapError`.
    """
    paths, part, cluster = as_list(videos), Shard.parse(shard), choose_cluster(scheduler, client, workers)
    require(bool(paths) or cache is not None, "name the videos to caption, or a cache with --cache.")
    require(not paths or cache is None, "name either videos or --cache, not both.")
    require(split in (None, *SPLITS), f"split must be train, val or test, not {split!r}.")
    require(
        split is None or cache is not None, "--split chooses among a cache's videos, so it needs --cache."
    )
    require(cache is None or not shots, "--shots needs the videos themselves, and not --cache.")
    require(
        cache is None or (cluster is None and workers is None),
        "a cache is captioned in one process, with no workers. Divide it among several with --shard.",
    )
    require(explain is None or not shots, "--explain draws whole videos, so it cannot go with --shots.")
    require(
        explain is None or not Path(explain).is_file(),
        f"{explain} is a file. --explain names a folder for the pages.",
    )
    check_n_best(n_best := 1 if n_best is None else n_best)
    if target := None if to is None else Path(to):
        check_target(target, n_best)
    model, sections = None if model is None else parse_choice(model), load_config(config)
    cuts = sections.section("shots", ShotSettings) if shots else None
    chosen_device = one_device(device) if cluster is None else ""
    supplied = Supplied(WeightFinder(weights or {}, cache), model, choices(features), allow_changed_code)
    opened = OpenedModel(ModelChoice(os.fspath(run), supplied, sections, beam, prompt))
    found = find_videos(paths, encoding=encoding)
    warn(*found.notes)
    folder = None if explain is None else Path(explain).absolute()
    request = json.dumps([opened.fingerprint, n_best, cuts and asdict(cuts), folder and str(folder)])
    journal = Journal(target and journal_folder(target), digest(request.encode()))

    if cache is not None:
        inputs = matching_inputs(cache, opened.about.inputs)
        every = cached_videos(inputs, split, RunFolder(run))
    else:
        flags = {"workers": workers, "timeout_seconds": timeout}
        inputs = plan_inputs(opened.about.inputs, supplied, sections, device, local=cluster is None, **flags)
        every = _raw_videos(found.videos, journal)
    ids, mine = [each.id for each in every], [each for each in every if part.holds(each.id)]
    pages = files_for(ids, folder, ".html") if folder else {}
    output = target and Output(target, journal, ids, [each.id for each in mine], n_best)
    collector = Collector(mine, journal, output, on_shot)
    if output:
        output.begin(collector.waiting, overwrite)
    if kept := len(mine) - len(collector.waiting):
        note(f"Already captioned: {kept:,} of {counted(len(mine), 'video')}.")

    with collector, progress("Captioning", len(collector.waiting), "videos") as advance:

        def keep(video: Progress) -> None:
            collector.add(video)
            if video.status:
                advance(1)
            else:  # one film may take hours
                reached = timedelta(seconds=int(video.shots[-1].end_seconds or 0))
                advance(0, f"{video.id} is at {reached}")

        if collector.waiting and isinstance(inputs, Inputs):
            announce_device(device or "auto", chosen_device)
            with blaming(model):
                for video in caption_cached(
                    opened.load(chosen_device), inputs, collector.waiting, n_best, pages
                ):
                    keep(video)
        elif collector.waiting and not isinstance(inputs, Inputs):
            tasks = [CaptionTask(each, pages.get(each.id)) for each in collector.waiting.values()]
            with Runner(CaptionJob.of(inputs, opened, n_best, cuts), cluster) as runner:
                # Sized for the whole job, since another number of threads could round the scores otherwise.
                runner.start(
                    inputs.backbones,
                    inputs.device,
                    [each.source.path for each in mine if each.source],
                    len(mine),
                )
                _run(runner, tasks, keep)

    shown = {id_: Path(explain or "", path.name) for id_, path in pages.items()}
    result = collector.result(shown, by_shots=shots)
    if folder and result.pages:
        # A video that is itself called "index" keeps its page's name.
        name = plain_name(
            "index" + f"-{part.index}" * (part.count > 1), {each.name.casefold() for each in pages.values()}
        )
        write_index(folder / name, result.pages, result.captions)
    # A trained model's limit is its longest training caption, which a whole caption may reach.
    cut = [id_ for id_, rows in result.shots.items() for each in rows if each.unfinished]
    if cut and is_pretrained(run):
        warn(f"warning: max_words in [search] cut {counted(len(cut), 'caption')} short: {listed(cut)}")
    if output:
        note(f"Wrote the captions of {counted(len(mine) - len(result.failures), 'video')} to {output.place}.")
    return result


def _raw_videos(found: Sequence[FoundVideo], journal: Journal) -> list[Progress]:
    """In order of id, with no results yet. A video that the journal knows keeps its id while it is there."""
    earlier = {id_: each.source for id_, each in journal.videos.items()}
    known = {
        id_: Video(each.path, each.start_seconds, each.end_seconds, "", None)
        for id_, each in earlier.items()
        if each and exists(each.path)
    }
    return [
        Progress(video_id, video.source, _stamp(video.source.path))
        for video_id, video in assign_ids(found, known, lambda source: None).items()
    ]


def _stamp(path: str) -> str:
    with suppress(OSError):  # whose cause the decoder reports
        return stamp(path)
    return ""


def _run(runner: Runner, tasks: Sequence[CaptionTask], keep: Callable[[Progress], None]) -> None:
    for task, outcome in runner.run(deque[Task](tasks), lambda news: keep(Progress.from_json(news.text))):
        assert isinstance(task, CaptionTask)
        finished = outcome.progress if isinstance(outcome, Finished) else None
        keep(finished or replace(task.start, status="failed", cause=outcome.explanation))
