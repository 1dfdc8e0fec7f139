"""Clusters of tracks that move together, and their space-time boxes (Raptis et al., 2012)."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..artifacts.errors import require
from ..artifacts.records import Clusters, Tracks
from .affinity import Indices, nearest_tracks
from .merging import Weights, merge_nodes
from .settings import STEPS, ClusterSettings

WINDOW_TRACKS = 16_000  # the most whose graph is in memory at once
PIECES_PER_CLUSTER = 8

Links = tuple[Indices, Indices, Weights]


def find_clusters(tracks: Tracks, settings: ClusterSettings) -> Clusters:
    """Cluster the tracks. Clusters are numbered from the largest."""
    count = len(tracks.points)
    require(
        tracks.points.shape == (count, STEPS + 1, 2) and tracks.start_frames.shape == (count,),
        f"tracks need points of shape (N, {STEPS + 1}, 2) and start_frames of shape (N,)",
    )
    labels = np.full(count, -1, np.int32)
    if count:
        require(
            bool(np.isfinite([tracks.points.min(), tracks.points.max()]).all()), "tracks hold NaN or infinity"
        )
        order = np.argsort(tracks.start_frames, kind="stable")
        labels[order] = _largest(_groups(tracks, order, settings), settings)
    return Clusters(labels, _boxes(tracks, labels))


def _groups(tracks: Tracks, order: Indices, settings: ClusterSettings) -> Indices:
    """The group of each track of `order`.

    Many tracks are merged into small pieces one window of time after another, and then the pieces are
    merged, across the windows too.
    """
    count = len(order)
    starts = tracks.start_frames[order].astype(np.int64)
    cluster_size = max(settings.tracks_per_cluster, count / settings.max_clusters)
    if count <= WINDOW_TRACKS:
        graph = _symmetric(_links(tracks, order, starts, 0, count, settings), count)
        return merge_nodes(graph, np.ones(count, np.int64), cluster_size)

    pieces, piece_count = np.empty(count, np.int64), 0
    between_pieces: list[Links] = []
    waiting: Links = (np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    for first in range(0, count, WINDOW_TRACKS):
        end = min(first + WINDOW_TRACKS, count)
        track, other, weight = _links(tracks, order, starts, first, end, settings)
        inside = (other >= first) & (other < end)
        graph = _symmetric((track[inside] - first, other[inside] - first, weight[inside]), end - first)
        local = merge_nodes(graph, np.ones(end - first, np.int64), cluster_size / PIECES_PER_CLUSTER)
        pieces[first:end] = local + piece_count
        piece_count += int(local.max()) + 1
        between_pieces.append(_between(graph, pieces[first:end]))

        # A link between windows is summed into its pieces once both of its tracks have one.
        track, other, weight = _joined([waiting, (track[~inside], other[~inside], weight[~inside])])
        ready = other < end
        waiting = track[~ready], other[~ready], weight[~ready]
        between_pieces.append(
            _between(_symmetric((track[ready], other[ready], weight[ready]), end), pieces[:end])
        )

    piece, other, weight = _joined(between_pieces)
    graph = csr_array((weight, (piece, other)), shape=(piece_count, piece_count))
    return merge_nodes(graph, np.bincount(pieces), cluster_size)[pieces]


def _links(
    tracks: Tracks, order: Indices, starts: Indices, first: int, end: int, settings: ClusterSettings
) -> Links:
    """The links from positions `first` to `end` - 1 of `order`, to any position."""
    low, high = map(int, np.searchsorted(starts, [starts[first] - STEPS + 1, starts[end - 1] + STEPS]))
    points = tracks.points[order[low:high]].astype(np.float32) * np.float32(tracks.scale)
    track, other, weight = nearest_tracks(points, starts[low:high], first - low, end - low, settings)
    return track + low, other + low, weight


def _symmetric(links: Links, count: int) -> csr_array:
    """The graph that joins two tracks if either chose the other. The links come in order of track."""
    track, other, weight = links
    offsets = np.concatenate([[0], np.cumsum(np.bincount(track, minlength=count))])
    chosen = csr_array((weight, other, offsets), shape=(count, count))
    return csr_array(chosen.maximum(chosen.T))


def _between(graph: csr_array, pieces: Indices) -> Links:
    """The weights of `graph`, summed over the pieces at the two ends of each link."""
    membership = csr_array((np.ones(len(pieces)), pieces, np.arange(len(pieces) + 1)))
    summed = (membership.T.tocsr() @ (graph @ membership)).tocoo()
    return summed.row, summed.col, summed.data


def _joined(parts: list[Links]) -> Links:
    track, other, weight = (np.concatenate(column) for column in zip(*parts, strict=True))
    return track, other, weight


def _largest(groups: Indices, settings: ClusterSettings) -> Indices:
    """Renumber the groups by size, with -1 for those too small or too many."""
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    kept = np.lexsort((firsts, -sizes))[: settings.max_clusters]
    kept = kept[sizes[kept] >= settings.min_tracks]
    numbers = np.full(len(sizes), -1)
    numbers[kept] = np.arange(len(kept))
    return numbers[groups]


def _boxes(tracks: Tracks, labels: NDArray[np.int32]) -> NDArray[np.float32]:
    order = np.argsort(labels, kind="stable")
    bounds = np.searchsorted(labels[order], np.arange(labels.max(initial=-1) + 2))
    boxes = np.empty((len(bounds) - 1, 6), np.float32)
    for label in range(len(boxes)):
        members = order[bounds[label] : bounds[label + 1]]
        (x, y), starts = tracks.points[members].T, tracks.start_frames[members]
        boxes[label] = x.min(), y.min(), starts.min(), x.max(), y.max(), starts.max() + STEPS
    return boxes
