"""Matching the ids in caption files to those of videos."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..artifacts.errors import InputError
from .wording import some

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .qt .3gp .3g2 .f4v .mkv .webm .avi .divx .flv .wmv .asf .mpg .mpeg .mpe .m1v .m2v .vob "  # noqa: SIM905
    ".ts .mts .m2ts .m2t .ogv .ogm .mxf .dv .rm .rmvb .nut .wtv .dav .gif .y4m .ivf .h264 .264 .h265 .265 "
    ".hevc .mjpeg .mjpg".split()
)
_OTHER_SUFFIXES = {".apng", ".mod", ".ogg", ".h5", ".hdf5", ".npy", ".npz", ".jpg", ".jpeg", ".png", ".webp"}
# Only these are extensions: the end of `take.2` or `talk.final` is part of a name. So is that of
# `talk_12.264`, which is far likelier a time than a raw H.264 stream.
_EXTENSIONS = {each[1:] for each in VIDEO_SUFFIXES | _OTHER_SUFFIXES if not each[1:].isdigit()}
LONGEST_ID = 4096  # characters, as of a path
_Parts = tuple[str, ...]


def plain_id(id_: str) -> str:
    """One spelling for an id that macOS, Windows and shells write in several ways."""
    return unicodedata.normalize("NFC", id_).replace("\\", "/").removeprefix("./")


def without_extension(id_: str) -> str:
    bare, _, extension = id_.rpartition(".")
    return bare if bare[-1:] not in ("", "/") and extension.lower() in _EXTENSIONS else id_


def stem(id_: str) -> str:
    """What all spellings of one video's id share: the name without folder or video extension."""
    name = plain_id(id_).rpartition("/")[2]
    while (shorter := without_extension(name)) != name:  # features are often saved as `a.avi.npy`
        name = shorter
    return name


def parts_of(id_: str) -> _Parts:
    """Its folders, and then its stem."""
    return *filter(None, plain_id(id_).split("/")[:-1]), stem(id_)


def nested(one: _Parts, other: _Parts) -> bool:
    """Whether one path is the end of the other."""
    return one[-len(other) :] == other[-len(one) :]


class _Tails:
    """Videos by the ends of their names, so that a look-up does not go through all of one file name."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.ending_in: dict[_Parts, list[str]] = {}
        self._named: dict[_Parts, list[str]] = {}
        for video, name in names.items():
            self._named.setdefault(parts := parts_of(name), []).append(video)
            for start in range(len(parts)):
                self.ending_in.setdefault(parts[start:], []).append(video)

    def nested(self, parts: _Parts) -> list[str]:
        shorter = [video for start in range(1, len(parts)) for video in self._named.get(parts[start:], ())]
        return self.ending_in.get(parts, []) + shorter


def match_ids(
    caption_ids: Iterable[str],
    video_ids: Iterable[str],
    *,
    strict: bool = True,
    paths: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """The video of each caption id that has one: by id, else by the end of its path in `paths`, else by stem.

    An id that fits several videos equally well raises `InputError`, or without `strict` is left out.
    """
    videos, by_id = {id_: plain_id(id_) for id_ in video_ids}, defaultdict(list)
    for id_, plain in videos.items():
        by_id[plain].append(id_)
    fits: dict[str, list[str]] = {}
    for id_ in caption_ids:
        plain = plain_id(id_)
        fits[id_] = [id_] if id_ in videos else by_id.get(plain) or by_id.get(without_extension(plain), [])
    rest = {id_: parts_of(id_) for id_, found in fits.items() if not found}
    if paths and any(len(parts) > 1 for parts in rest.values()):
        by_path = _Tails({id_: path for id_, path in paths.items() if id_ in videos}).ending_in
        fits |= {id_: by_path[end] for id_, end in rest.items() if len(end) > 1 == len(by_path.get(end, ()))}
    if rest := {id_: parts for id_, parts in rest.items() if not fits[id_]}:
        fits |= _by_stem(rest, fits, videos, strict)
    for id_, found in fits.items() if strict else ():
        if len(found) > 1:
            raise InputError(
                f'the id "{id_}" fits {len(found)} videos: {some(sorted(found))}. Write the full id.'
            )
    return {id_: found[0] for id_, found in fits.items() if len(found) == 1}


def _by_stem(
    ids: dict[str, _Parts], earlier: dict[str, list[str]], videos: dict[str, str], strict: bool
) -> dict[str, list[str]]:
    """`earlier` has every id, with the videos that a stricter rule has found."""
    tails, namesakes, fits, claims = _Tails(videos), defaultdict(dict), {}, defaultdict(list)
    owners = {found[0]: id_ for id_, found in earlier.items() if len(found) == 1}
    for parts in map(parts_of, earlier):
        namesakes[parts[-1]][parts] = None
    for id_, parts in ids.items():
        if found := tails.nested(parts):
            found = _closest(plain_id(id_), found, videos)
        # `cats/01` is not `dogs/01` where the captions tell such folders apart.
        elif all(nested(parts, other) for other in namesakes[parts[-1]]):
            found = tails.ending_in.get(parts[-1:], [])
        if len(found) != 1:
            fits[id_] = found
        elif nested(parts, parts_of(owners.get(found[0], id_))):
            claims[found[0]].append(id_)
    for video, (first, *others) in claims.items():
        rival = next((other for other in others if not nested(ids[first], ids[other])), None)
        if rival is None:
            fits |= {id_: [video] for id_ in (first, *others)}
        elif strict:
            raise InputError(f'the ids "{first}" and "{rival}" both fit the video "{video}". Keep one.')
    return fits


def _closest(id_: str, found: list[str], videos: dict[str, str]) -> list[str]:
    """Those of the videos whose names nest with this id that fit it best."""
    bare = without_extension(id_)
    found = [video for video in found if without_extension(videos[video]) == bare] or found
    if bare != id_:
        extension = id_[len(bare) :].lower()
        found = [video for video in found if videos[video].lower().endswith(extension)] or found
    # For `/data/cats/01`, `cats/01` is closer than `01`.
    ends = [video for video in found if len(without_extension(videos[video])) <= len(bare)]
    if len(ends) == len(found):
        depth = max(videos[video].count("/") for video in ends)
        return [video for video in ends if videos[video].count("/") == depth]
    return found
