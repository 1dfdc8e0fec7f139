"""Finding the tracks and clusters of one video, to have them drawn."""

import shlex
from pathlib import Path

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError, VideoError, require
from ...artifacts.hdf5 import read_record
from ...artifacts.manifests import Manifest
from ...artifacts.records import Clusters, Tracks
from ...artifacts.variants import choose
from ...parsing.ids import match_ids
from ...parsing.wording import listed
from ..sources.content import require_unchanged
from ..stages.keys import settings_of
from .drawing import draw_video


def draw_trajectories(cache: Cache, name: str, to: Path, variant_name: str = "clusters") -> None:
    """`name` is a video's id, or its path."""
    manifest = Manifest(cache)
    if (video_id := match_ids([name], manifest.videos).get(name)) is None:
        raise InputError(
            f'the cache has no video "{name}". It has: {listed(sorted(manifest.videos)) or "none"}.'
        )
    video = manifest.videos[video_id]
    content = video.content or ""
    variants = [
        each
        for each in cache.variants("clusters")
        if content in cache.contents(each) & cache.contents(each.parent)
    ]
    command = shlex.join(["vidcap-extract", "--cache", str(cache.root), "--trajectories"])
    require(bool(variants), f'"{video_id}" has no trajectories. Add them with `{command}`.')
    variant = choose(variants, variant_name, "clusters")
    try:
        require_unchanged(video)
    except VideoError as error:
        raise InputError(f"{video.path}: {error}. Extract it again, from where it is now.") from error
    tracks = read_record(cache.path(variant.parent, content), Tracks)
    clusters = read_record(cache.path(variant, content), Clusters)
    draw_video(video.source, settings_of(variant)["decode"], tracks, clusters, to)
