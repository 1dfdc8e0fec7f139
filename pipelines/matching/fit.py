"""How well a caption fits its video, with no references: the cosine between the text and the mean frame."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...artifacts.errors import require
from ...parsing.wording import listed
from ..console import progress, warn
from .space import TextSpace, unit

_TEXTS_AT_ONCE = 32


class Fit(NamedTuple):
    id: str
    caption: str
    fit: float


def measure_fit(
    space: TextSpace, captions: Mapping[str, Sequence[str]], videos: Mapping[str, str]
) -> list[Fit]:
    """Each video's distinct captions, worst first. `videos` has the cache's id for each id."""
    pairs = [(id_, text) for id_, texts in captions.items() for text in dict.fromkeys(texts)]
    space.warn_of_lengths([text for _, text in pairs])
    unread = [id_ for id_, text in pairs if text and space.tower.is_unreadable(text)]
    require(
        len(unread) < len(pairs), f"{space.variant.name} knows no word of these captions. It reads English."
    )
    if unread:
        warn(f"warning: {space.variant.name} knows no word of captions of {listed(dict.fromkeys(unread))}")
    fits = []
    with progress("Fitting", len(pairs), "captions") as advance:
        for start in range(0, len(pairs), _TEXTS_AT_ONCE):
            some = pairs[start : start + _TEXTS_AT_ONCE]
            means = {id_: unit(space.frames(space.contents[videos[id_]])[0].mean(0)) for id_ in dict(some)}
            for (id_, text), vector in zip(some, space.tower.embed([text for _, text in some]), strict=True):
                fits.append(Fit(id_, text, float(means[id_] @ vector)))
            advance(len(some))
    return sorted(fits, key=lambda each: each.fit)
