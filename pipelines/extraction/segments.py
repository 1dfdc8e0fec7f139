"""`--segments`: a clip of each timed sentence, in place of the whole video."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ...artifacts.errors import require
from ...artifacts.stages import Source
from ...parsing.captions import CaptionSet
from ...parsing.splits import segment_id
from ...parsing.wording import counted, listed
from ..dataset.cached_captions import no_match
from ..sources.discovery import FoundVideo


def cut_into_segments(
    videos: Mapping[str, FoundVideo], given: CaptionSet
) -> tuple[list[FoundVideo], CaptionSet]:
    """The clips, and their captions. Sentences of equal times share one. A clip has its video's split."""
    require(bool(given.timed), "--segments needs captions with times, such as subtitles or ActivityNet's.")
    require(not given.timed.keys().isdisjoint(videos), no_match(given.timed, videos))
    clips, captions, splits, backwards = {}, defaultdict(list), {}, []
    for video_id in filter(videos.__contains__, given.timed):
        source = videos[video_id].source
        require(source == Source(source.path), f'--segments needs whole videos, and "{video_id}" is a span.')
        for (start, end), text in given.timed[video_id]:
            id_ = segment_id(video_id, start, end)
            if end <= start:
                backwards.append(id_)
                continue
            clips[id_] = FoundVideo(Source(source.path, start or None, end), (id_,))
            captions[id_].append(text)
            if video_id in given.splits:
                splits[id_] = given.splits[video_id]
    passed_over = {
        "videos with no timed sentence": sorted(videos.keys() - given.timed.keys()),
        "ids with no video": sorted(given.timed.keys() - videos.keys()),
        "videos' sentences that have no times": [
            id_ for id_, timed in given.timed.items() if len(timed) < len(given.captions[id_])
        ],
        "sentences that do not end after they start": backwards,
    }
    notes = [
        f"--segments passed over the {what} ({len(ids):,}): {listed(ids)}"
        for what, ids in passed_over.items()
        if ids
    ]
    require(bool(clips), f"--segments found no clip in {counted(len(videos), 'video')}. {' '.join(notes)}")
    return list(clips.values()), replace(
        given, captions=dict(captions), splits=splits, notes=given.notes + notes
    )
