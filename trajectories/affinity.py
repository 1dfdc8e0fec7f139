"""Each track's most alike neighbours, by the affinity of Raptis et al. (2012).

Over the frames that two tracks share, D is their largest distance and V the mean length of the
difference of their velocities. Their affinity is exp(-V·D / 10).
"""

import math

import numpy as np
from numpy.typing import NDArray

from .blocks import compiled, largest, read_1x16, roots, total
from .compiling import inlined
from .patches import Floats
from .settings import STEPS, ClusterSettings

Indices = NDArray[np.int64]

AFFINITY_SCALE = 10.0
_POINTS = STEPS + 1
_GRID = 48  # cells along each side of the index


def nearest_tracks(
    points: Floats, starts: Indices, first: int, end: int, settings: ClusterSettings
) -> tuple[Indices, Indices, NDArray[np.float64]]:
    """The links of tracks `first` to `end` - 1, as arrays of track, neighbour and affinity.

    points: (tracks, 16, 2) in tracking pixels. starts: (tracks,), rising.
    """
    table = np.zeros((len(points), 4, _POINTS), np.float32)  # x, y and their velocities
    table[:, :2] = points.transpose(0, 2, 1)
    table[:, :2] -= table[:, :2].min()
    table[:, 2:, :STEPS] = np.diff(table[:, :2], axis=2)
    cell = max(float(table[:, :2].max()) / (_GRID - 1), 1.0)
    max_cost = -AFFINITY_SCALE * math.log(settings.min_affinity)
    shape = (end - first, settings.neighbours)
    neighbours, costs = np.full(shape, -1, np.int64), np.full(shape, max_cost)
    _search(
        table.reshape(len(points), -1),
        starts,
        first,
        float(settings.max_distance_pixels),
        cell,
        neighbours,
        costs,
    )
    found = neighbours >= 0
    return np.nonzero(found)[0] + first, neighbours[found], np.exp(-costs[found] / AFFINITY_SCALE)


@inlined
def _cell(position: float, cell: float) -> int:
    return int(min(max(position / cell, 0.0), _GRID - 1.0))


@inlined
def _index(
    table: Floats, starts: Indices, low: int, high: int, frame: int, cell: float
) -> tuple[Indices, Indices]:
    """Sort tracks `low` to `high` - 1 by their cell in `frame`. Returns the cells' offsets, and them."""
    cells = np.empty(high - low, np.int64)
    offsets = np.zeros(_GRID * _GRID + 2, np.int64)
    for track in range(low, high):
        age = frame - starts[track]
        cells[track - low] = _cell(table[track, _POINTS + age], cell) * _GRID + _cell(table[track, age], cell)
        offsets[cells[track - low] + 2] += 1
    for index in range(2, len(offsets)):
        offsets[index] += offsets[index - 1]
    tracks = np.empty(high - low, np.int64)
    for track in range(low, high):
        tracks[offsets[cells[track - low] + 1]] = track
        offsets[cells[track - low] + 1] += 1
    return offsets, tracks


@inlined
def _compare(own: Floats, table: Floats, other: int, lag: int) -> tuple[float, float]:
    """D and V between the padded track `own` and one that starts `lag` frames after it."""
    at = _POINTS + lag
    dx = read_1x16(table, other, 0) - read_1x16(own, 0, at)
    dy = read_1x16(table, other, _POINTS) - read_1x16(own, 1, at)
    du = read_1x16(table, other, 2 * _POINTS) - read_1x16(own, 2, at)
    dv = read_1x16(table, other, 3 * _POINTS) - read_1x16(own, 3, at)
    shared_steps = read_1x16(own, 5, at) * read_1x16(own, 5, _POINTS)
    distance = math.sqrt(largest((dx * dx + dy * dy) * read_1x16(own, 4, at)))
    return distance, total(roots(du * du + dv * dv) * shared_steps) / (STEPS - abs(lag))


@compiled
def _search(
    table: Floats,
    starts: Indices,
    first: int,
    reach: float,
    cell: float,
    neighbours: Indices,
    costs: NDArray[np.float64],
) -> None:
    """Fill each row of `neighbours` and `costs` with the lowest V·D, lowest first."""
    own = np.zeros((6, 3 * _POINTS), np.float32)  # a row of `table` with room to slide, and its two masks
    own[4, _POINTS : 2 * _POINTS] = 1
    own[5, _POINTS : _POINTS + STEPS] = 1
    last = neighbours.shape[1] - 1
    begin = first
    while begin < first + len(neighbours):
        start = starts[begin]
        low, middle = np.searchsorted(starts, start - STEPS + 1), np.searchsorted(starts, start + 1)
        high, end = np.searchsorted(starts, start + STEPS), min(middle, first + len(neighbours))
        # A track that shares a step with these is alive in their first frame, or else in their last.
        for age in (0, STEPS):
            since, until = (low, middle) if age == 0 else (middle, high)
            offsets, tracks = _index(table, starts, int(since), int(until), start + age, cell)
            for track in range(begin, end):
                for index in range(4 * _POINTS):
                    own[index // _POINTS, _POINTS + index % _POINTS] = table[track, index]
                x, y, row = table[track, age], table[track, _POINTS + age], track - first
                left, right = _cell(x - reach, cell), _cell(x + reach, cell) + 1
                for band in range(_cell(y - reach, cell), _cell(y + reach, cell) + 1):
                    for entry in range(offsets[band * _GRID + left], offsets[band * _GRID + right]):
                        other = tracks[entry]
                        distance, velocity = _compare(own, table, other, starts[other] - start)
                        # The small term ranks tracks of equal velocity by their distance.
                        cost = (velocity + 1e-6) * distance
                        if (cost >= costs[row, last]) | (distance >= reach) | (other == track):
                            continue
                        place = last
                        while place > 0 and costs[row, place - 1] > cost:
                            costs[row, place], neighbours[row, place] = (
                                costs[row, place - 1],
                                neighbours[row, place - 1],
                            )
                            place -= 1
                        costs[row, place], neighbours[row, place] = cost, other
        begin = int(end)
