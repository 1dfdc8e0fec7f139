"""Captions the videos of a cache, in batches and in this process."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...artifacts.errors import InputError
from ...artifacts.files import digest
from ...artifacts.hdf5 import read_provenance
from ..dataset.inputs import Inputs
from ..runs.folder import RunFolder
from .journal import Progress
from .results import Shot

if TYPE_CHECKING:
    from .trained_model import TrainedModel


def cached_videos(inputs: Inputs, split: str | None, folder: RunFolder) -> list[Progress]:
    """In order of id, with no results yet."""
    ids, seen = inputs.ids, inputs.manifest.videos
    if split is not None:
        # The run's own record comes first: a video that it trained on is never passed off as a test video.
        recorded = folder.read_split() if folder.finished else {}
        splits = inputs.splits()[0] | {each: name for name, members in recorded.items() for each in members}
        if not (ids := [each for each in ids if splits.get(each) == split]):
            raise InputError(f"none of the cache's videos is in the {split} split.")
    stamps = {each: digest(" ".join(path.name for path in inputs.paths(each)).encode())[:32] for each in ids}
    return [Progress(each, seen[each].source if each in seen else None, stamps[each]) for each in ids]


def caption_cached(
    model: "TrainedModel",
    inputs: Inputs,
    waiting: Mapping[str, Progress],
    n_best: int,
    pages: Mapping[str, Path],
) -> Iterator[Progress]:
    for video_id, found in model.search(inputs, list(waiting), n_best):
        video, made = waiting[video_id], read_provenance(inputs.paths(video_id)[0])
        start = end = None  # of imported features
        if video.source and "duration_seconds" in made:
            start = video.source.start_seconds or 0.0
            end = start + made["duration_seconds"]
        shot = Shot(start, end, "damaged" if made.get("damage") else "ok", **vars(model.spell(found)))
        no_page = (
            model.write_page(pages[video_id], inputs.video(video_id), found[0].tokens) if pages else None
        )
        yield replace(
            video, first=0, shots=[shot], status=shot.status, cause=made.get("damage"), no_page=no_page
        )
