"""Finding a cache's videos by a description."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...artifacts.errors import CacheError, require
from ...artifacts.hdf5 import read_record, write_record
from ..arguments import PathLike
from ..console import progress
from .space import TextSpace, Vectors, unit

INDEX = "search-index.h5"  # in the variant's folder. It only saves time, and can always be made again
STRETCH_SECONDS = 30


@dataclass(frozen=True)
class Match:
    id: str
    score: float  # the cosine between the text and the video's best stretch
    time_seconds: float  # of that stretch's best frame, in the file
    path: str


@dataclass(frozen=True)
class _Index:
    """A vector for each stretch of each video. A video's stretches stand together, in order."""

    contents: NDArray[np.bytes_]  # (stretches,)
    features: Vectors  # (stretches, width)


def _stretches(times: NDArray[np.float64]) -> list[NDArray[np.intp]]:
    """A mean over frames describes a clip well, but would drown any one part of a long video."""
    return np.split(np.arange(len(times)), np.flatnonzero(np.diff(times // STRETCH_SECONDS)) + 1)


def _open_index(space: TextSpace) -> _Index:
    """Only the videos that are new since the last search are read."""
    path, index = space.cache.folder(space.variant) / INDEX, None
    with suppress(CacheError):
        index = read_record(path, _Index)
    if not (
        new := sorted(
            set(space.contents.values()) - set(index.contents.astype(str).tolist() if index else ())
        )
    ):
        assert index
        return index
    contents, vectors = ([index.contents], [index.features]) if index else ([], [])
    with progress("Indexing", len(new), "videos") as advance:
        for content in new:
            rows, times = space.frames(content)
            vectors.append(unit(np.stack([rows[each].mean(0) for each in _stretches(times)])))
            contents.append(np.full(len(vectors[-1]), content, "S32"))
            advance(1)
    index = _Index(np.concatenate(contents), np.concatenate(vectors))
    with suppress(OSError, CacheError), space.cache.writing(path.parent):  # a read-only cache is searched too
        path.unlink(missing_ok=True)
        write_record(path, index, {})
    return index


class Searcher:
    """Made by `open_search`. It knows the videos that the cache held then."""

    def __init__(self, space: TextSpace) -> None:
        require(bool(space.contents), f"no video in {space.cache.root} has {space.variant.label}.")
        index, self._space, self._tower, self._ids = (
            _open_index(space),
            space,
            space.tower,
            list(space.contents),
        )
        self._vectors = index.features
        self._starts = np.flatnonzero(np.append(True, index.contents[1:] != index.contents[:-1]))
        places = {
            content: place for place, content in enumerate(index.contents[self._starts].astype(str).tolist())
        }
        self._places = np.array([places[content] for content in space.contents.values()])

    def search(self, text: str, top: int = 10) -> list[Match]:
        """The `top` videos that fit `text` best, best first."""
        require(type(top) is int and top > 0, f"--top must be at least 1, not {top!r}.")
        require(
            not self._tower.is_unreadable(text),
            f'{self._space.variant.name} knows no word of "{text}". Search in English.',
        )
        self._space.warn_of_lengths([text])
        query = self._tower.embed([text])[0]
        scores = np.maximum.reduceat(self._vectors @ query, self._starts)[self._places]
        return [
            self._match(self._ids[each], float(scores[each]), query)
            for each in np.argsort(-scores, stable=True)[:top]
        ]

    def _match(self, video_id: str, score: float, query: Vectors) -> Match:
        (rows, times), video = (
            self._space.frames(self._space.contents[video_id]),
            self._space.manifest.videos[video_id],
        )
        best = max(_stretches(times), key=lambda each: unit(rows[each].mean(0)) @ query)
        time_seconds = float(times[best[(rows[best] @ query).argmax()]]) + (video.start_seconds or 0.0)
        return Match(video_id, score, time_seconds, video.path)


def open_search(
    cache: PathLike, *, features: str | None = None, weights: Mapping[str, PathLike] | None = None
) -> Searcher:
    """Load what `vidcap-cache search` needs, once for any number of searches. Raises `VidcapError`.

    features: NAME or NAME@TAG, of SigLIP or CLIP. weights: from that name to where its weights are.
    """
    return Searcher(TextSpace(cache, features, weights))
