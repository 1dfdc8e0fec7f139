"""Giving videos their ids, so that no id once given ever comes to mean another video by accident."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from ...artifacts.errors import InputError
from ...artifacts.files import digest
from ...artifacts.manifests import Video
from ...artifacts.stages import Source
from ..discovery import FoundVideo


def assign_ids(
    found: Sequence[FoundVideo], known: Mapping[str, Video], content_of: Callable[[Source], str | None]
) -> dict[str, FoundVideo]:
    """From id to video. `content_of` is asked only about a new path whose name is already taken."""
    named = {video.names[0]: video for video in found if len(video.names) == 1}  # by the user, in a table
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

    nameless = []
    for video in new:
        free = (name for name in video.names if name in known and name not in named)
        if inherited := next(
            (name for name in free if _succeeds(video.source, known[name], content_of)), None
        ):
            named[inherited] = video
        else:
            nameless.append(video)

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
    return dict(sorted(named.items()))


def _succeeds(source: Source, old: Video, content_of: Callable[[Source], str | None]) -> bool:
    """Whether a new path is the old video: moved, copied, or converted in place as from x.avi to x.mp4."""
    if os.path.dirname(source.path) == os.path.dirname(old.path) and not os.path.exists(old.path):  # noqa: PTH110, PTH120
        return True
    return old.content is not None and content_of(source) == old.content


def _name(video: FoundVideo, level: int) -> str:
    if level < len(video.names):
        return video.names[level]
    return f"{video.names[0]}~{digest(ascii((video.source, level)).encode())[:8]}"
