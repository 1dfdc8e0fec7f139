"""Matching the ids in caption files to those of videos."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from ..artifacts.errors import InputError

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .qt .3gp .3g2 .f4v .mkv .webm .avi .divx .flv .wmv .asf .mpg .mpeg .mpe .m1v .m2v .vob "  # noqa: SIM905
    ".ts .mts .m2ts .m2t .ogv .ogm .mxf .dv .rm .rmvb .nut .wtv .dav .gif .y4m .ivf .h264 .264 .h265 .265 "
    ".hevc .mjpeg .mjpg".split()
)
_OTHER_SUFFIXES = {".apng", ".mod", ".ogg", ".h5", ".hdf5", ".npy", ".npz", ".jpg", ".jpeg", ".png", ".webp"}
# Only these are extensions: the end of `take.2` or `talk.final` is part of a name. So is that of
# `talk_12.264`, which is far likelier a time than a raw H.264 stream.
_EXTENSIONS = sorted(each[1:] for each in VIDEO_SUFFIXES | _OTHER_SUFFIXES if not each[1:].isdigit())
_EXTENSION = re.compile(rf"(?<=[^/])\.(?:{'|'.join(_EXTENSIONS)})$", re.IGNORECASE)


def plain_id(id_: str) -> str:
    """One spelling for an id that macOS, Windows and shells write in several ways."""
    return unicodedata.normalize("NFC", id_).replace("\\", "/").removeprefix("./")


def without_extension(id_: str) -> str:
    return _EXTENSION.sub("", id_) if "." in id_ else id_


def stem(id_: str) -> str:
    """What all spellings of one video's id share: the name without folder or video extension."""
    name = plain_id(id_).rpartition("/")[2]
    while (shorter := without_extension(name)) != name:  # features are often saved as `a.avi.npy`
        name = shorter
    return name


def _nested(one: str, other: str) -> bool:
    """Whether one path is the end of the other, extensions apart."""
    one, other = (f"/{path.rpartition('/')[0]}/{stem(path)}".replace("//", "/") for path in (one, other))
    return one.endswith(other) or other.endswith(one)


def match_ids(caption_ids: Iterable[str], video_ids: Iterable[str], *, strict: bool = True) -> dict[str, str]:
    """The video of each caption id that has one: by id, with or without extension, else by stem.

    An id that fits several videos equally well raises `InputError`, or without `strict` is left out.
    """
    videos = {id_: plain_id(id_) for id_ in video_ids}
    captions = {id_: plain_id(id_) for id_ in caption_ids}
    by_id, by_stem, namesakes = defaultdict(list), defaultdict(list), defaultdict(list)
    for id_, plain in videos.items():
        by_id[plain].append(id_)
        by_stem[stem(plain)].append(id_)
    for plain in captions.values():
        namesakes[stem(plain)].append(plain)

    matches, by_stem_alone = {}, defaultdict(list)
    for id_, plain in captions.items():
        found = [id_] if id_ in videos else by_id.get(plain) or by_id.get(without_extension(plain))
        if not found and (stemmed := by_stem.get(stem(plain))):
            found = _closest(plain, {video: videos[video] for video in stemmed}, namesakes[stem(plain)])
            if len(found) == 1:
                by_stem_alone[found[0]].append(id_)
        if found and len(found) > 1:
            if not strict:
                continue
            listed = ", ".join(f'"{video}"' for video in sorted(found)[:5])
            raise InputError(f'the id "{id_}" fits {len(found)} videos: {listed}. Write the full id.')
        if found:
            matches[id_] = found[0]
    for video, (first, *others) in by_stem_alone.items():
        if rival := next((other for other in others if not _nested(captions[first], captions[other])), None):
            if strict:
                raise InputError(f'the ids "{first}" and "{rival}" both fit the video "{video}". Keep one.')
            for id_ in (first, *others):
                del matches[id_]
    return matches


def _closest(id_: str, videos: dict[str, str], namesakes: list[str]) -> list[str]:
    """Those of the videos with this id's stem that fit it best."""
    bare = without_extension(id_)
    nested = [video for video, plain in videos.items() if _nested(id_, plain)]
    if not nested:  # `cats/01` is not `dogs/01` where the captions tell such folders apart
        return list(videos) if all(_nested(id_, other) for other in namesakes) else []
    nested = [video for video in nested if without_extension(videos[video]) == bare] or nested
    if bare != id_:
        extension = id_[len(bare) :].lower()
        nested = [video for video in nested if videos[video].lower().endswith(extension)] or nested
    # For `/data/cats/01`, `cats/01` is closer than `01`.
    ends = [video for video in nested if len(without_extension(videos[video])) <= len(bare)]
    if len(ends) == len(nested):
        depth = max(videos[video].count("/") for video in ends)
        return [video for video in ends if videos[video].count("/") == depth]
    return nested
