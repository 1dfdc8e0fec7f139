"""A hypothesis's stack and candidates, and how arcs merge them (TSA-ED, section 3.4). No torch here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....artifacts.records import Candidates
from ....parsing.transitions import LEFT, Item, Stack, attach
from ...traces import Arc, Box, Region

WHOLE_VIDEO = 0

# A row of the video's `Candidates`, or the result of a merge. The two never compare equal.
Candidate = int | Region
# The maps' steps, rows and columns under a box, each as a start and a stop.
Cells = tuple[int, int, int, int, int, int]


class Hypothesis(NamedTuple):
    """Nothing in it can be changed, so beams that fork from one cannot disturb each other."""

    video: int
    stack: Stack = ()
    pointers: tuple[Candidate, ...] = ()  # the candidate of each word so far
    removed: frozenset[int] = frozenset()
    merged: tuple[Region, ...] = ()  # those not yet merged again, oldest first
    arcs: tuple[Arc, ...] = ()

    def shift(self, attended: Candidate) -> "Hypothesis":
        return self._replace(
            stack=(*self.stack, Item(len(self.pointers))), pointers=(*self.pointers, attended)
        )

    def arc(self, move: int, boxes: NDArray[np.float32]) -> "Hypothesis":
        """Replace the candidates of the arc's head and its children by one that encloses them."""
        stack = attach(self.stack, move)
        head = stack[-1]
        parts = {self.pointers[item.word] for item in (head, *head.left, *head.right)}
        new = _enclose([region_of(part, boxes) for part in parts])
        parts.discard(WHOLE_VIDEO)
        child = (head.left if move == LEFT else head.right)[0]
        return Hypothesis(
            self.video,
            stack,
            tuple(new if pointer in parts else pointer for pointer in self.pointers),
            self.removed.union(part for part in parts if isinstance(part, int)),
            (*(region for region in self.merged if region not in parts), new),
            (*self.arcs, Arc(head.word, child.word, len(self.pointers), new)),
        )


@dataclass(frozen=True, eq=False)
class _Merged(Region):
    """Two merges with the same box and members are still two candidates."""

    __eq__ = object.__eq__  # pyright: ignore[reportAssignmentType]
    __hash__ = object.__hash__


def region_of(candidate: Candidate, boxes: NDArray[np.float32]) -> Region:
    if isinstance(candidate, int):
        return Region(tuple(boxes[candidate].tolist()), (candidate,), merged=False)
    return candidate


def _enclose(regions: Sequence[Region]) -> Region:
    sides = list(zip(*(region.box for region in regions), strict=True))
    members = sorted({member for region in regions for member in region.members})
    return _Merged((*map(min, sides[:3]), *map(max, sides[3:])), tuple(members), merged=True)


def cells_under(box: Box, video: Candidates) -> Cells:
    """Every cell that the box touches, in the maps of its time span, or else in the nearest map."""
    x0, y0, t0, x1, y1, t1 = box
    times = video.map_times.tolist()
    steps = [step for step, time in enumerate(times) if t0 <= time <= t1]
    steps = steps or [min(range(len(times)), key=lambda step: abs(times[step] - (t0 + t1) / 2))]
    _, rows, columns, _ = video.maps.shape
    return (steps[0], steps[-1] + 1, *_span(y0, y1, rows), *_span(x0, x1, columns))


def _span(low: float, high: float, cells: int) -> tuple[int, int]:
    first, last = (min(max(int(edge * cells), 0), cells - 1) for edge in (low, high))
    return first, last + 1


def roi_pool(maps: NDArray[np.float16], cells: Cells) -> NDArray[np.float32]:
    """The maximum over the cells, averaged over the steps: (channels,)."""
    first, stop, top, bottom, left, right = cells
    # NumPy compares float16 one number at a time. As integers their bits have the same order, except
    # that it is reversed among negative numbers.
    bits = maps[first:stop, top:bottom, left:right].view(np.int16)
    peaks = bits.max(axis=(1, 2))
    if peaks.min() < 0:
        peaks = np.where(peaks < 0, bits.min(axis=(1, 2)), peaks)
    return peaks.view(np.float16).mean(axis=0, dtype=np.float32)
