"""Giving videos their ids, so that no id once given ever comes to mean another video by accident."""

# Paths are plain strings here, as in discovery.
# ruff: noqa: PTH119, PTH120

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from ...artifacts.archives import exists
from ...artifacts.errors import InputError, require
from ...artifacts.files import digest
from ...artifacts.manifests import Video
from ...artifacts.stages import Source
from ...parsing.wording import listed
from ..console import counted, warn
from .discovery import FoundVideo


def assign_ids(
    found: Sequence[FoundVideo], known: Mapping[str, Video], content_of: Callable[[Source], str | None]
) -> dict[str, FoundVideo]:
    """From id to video. `content_of` is asked only about a new path that has a known one's name."""
    named = {video.names[0]: video for video in found if len(video.names) == 1}  # by the user, in a table
    for video_id, video in named.items():
        old, path = known.get(video_id), video.source.path
        if old and old.path != path and exists(old.path) and exists(path):
            require(
                content_of(video.source) == (old.content or content_of(old.source)),
                f'the id "{video_id}" is that of {old.path}, and not of {path}. Choose another, '
                "or remove the first with `vidcap-cache remove --videos --captions`.",
            )
    ids_by_source = {video.source: video_id for video_id, video in known.items()}
    new = []
    for video in found:
        if len(video.names) == 1:
            continue
        if (video_id := ids_by_source.get(video.source)) is None:
            new.append(video)
        elif video_id not in named:
            named[video_id] = video
        elif named[video_id].source != video.source:
            raise InputError(f'a table gives the id "{video_id}", which {video.source.path} already has.')

    nameless = _inherit(new, known, named, content_of)
    level = 0
    while nameless:
        wishes = [_name(video, level) for video in nameless]
        rivals, nameless, wishing = Counter(wishes), [], nameless
        for wish, video in zip(wishes, wishing, strict=True):
            if rivals[wish] == 1 and wish not in known and wish not in named:
                named[wish] = video
            else:
                nameless.append(video)
        level += 1
    if longer := sorted(id_ for id_, video in named.items() if id_ != video.names[0] and id_ not in known):
        warn(f"{counted(len(longer), 'video')} would share an id, and got a longer one: {listed(longer)}")
    return dict(sorted(named.items()))


def _inherit(
    new: Sequence[FoundVideo],
    known: Mapping[str, Video],
    named: dict[str, FoundVideo],
    content_of: Callable[[Source], str | None],
) -> list[FoundVideo]:
    """Add to `named` the new paths that are old videos, and return the rest."""
    gone = {id_: old for id_, old in known.items() if new and id_ not in named and not exists(old.path)}
    moved: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for id_, old in gone.items():
        moved[os.path.basename(old.path)][old.content].append(id_)

    def former_ids(video: FoundVideo) -> Iterator[str]:
        folder, name = os.path.split(video.source.path)
        for id_ in video.names:
            if old := id_ not in named and known.get(id_):
                converted = id_ in gone and os.path.dirname(old.path) == folder  # as from x.avi to x.mp4
                if converted or (old.content and content_of(video.source) == old.content):
                    yield id_
        if name in moved and (content := content_of(video.source)):
            yield from (id_ for id_ in moved[name][content] if id_ not in named)

    rest = []
    for video in new:
        if (id_ := next(former_ids(video), None)) is None:
            rest.append(video)
        else:
            named[id_] = video
    return rest


def _name(video: FoundVideo, level: int) -> str:
    if level < len(video.names):
        return video.names[level]
    return f"{video.names[0]}~{digest(ascii((video.source, level)).encode())[:8]}"
