"""Greedy agglomerative normalised cut on a sparse graph.

Starting from single nodes, merge the adjacent pair of groups that most raises Σ w(C, C) / deg(C).
"""

import heapq
import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from .affinity import Indices
from .compiling import compiled

Weights = NDArray[np.float64]


def merge_nodes(graph: csr_array, sizes: Indices, group_size: float) -> Indices:
    """Number the group of each node, leaving each component about one group for every `group_size`.

    graph: symmetric, with the weight inside each node on its diagonal. sizes: the tracks in each node.
    """
    # The strong components of a symmetric graph are its components, and SciPy finds them with no transpose.
    _, components = connected_components(graph, connection="strong")
    wanted = np.maximum(np.floor(np.bincount(components, sizes) / group_size + 0.5), 1)
    merges = np.bincount(components) - wanted.astype(np.int64)
    owners = _merge(
        graph.indptr.astype(np.int64),
        graph.indices.astype(np.int32),
        graph.data.astype(np.float64),
        graph.diagonal().astype(np.float64),
        np.asarray(graph.sum(axis=1), np.float64),
        components.astype(np.int64),
        merges,
    )
    return np.unique(owners, return_inverse=True)[1]


@compiled
def _merge(
    offsets: Indices,
    targets: NDArray[np.int32],
    weights: Weights,
    inner: Weights,
    degrees: Weights,
    components: Indices,
    merges: Indices,
) -> Indices:
    """Make `merges[c]` merges in each component c. Returns the node that stands for each node's group.

    The heap holds each group's best pair as it was when the group was last looked at. A pair that has
    since become better involves a newer group, whose own entry covers it. So the top entry is the best
    pair of all, unless its partner has changed, in which case the group is looked at again.
    """
    count = len(inner)
    owners, following, tails = np.arange(count), np.full(count, -1), np.arange(count)
    members = np.ones(count, np.int64)
    # A group's links lie in its members' rows, in the order of `following`, and are packed as it is scanned.
    ends = offsets[1:].copy()
    changed_at, scanned_at = np.zeros(count, np.int64), np.zeros(count, np.int64)
    partners, shared = np.full(count, -1), np.zeros(count)
    sums, met = np.zeros(count), np.empty(count + 1, np.int32)
    heap = [(0.0, 0, 0) for _ in range(0)]
    clock = 0
    while clock < count or heap:
        clock += 1
        if clock <= count:
            group = clock - 1
        else:
            _, group, pushed_at = heapq.heappop(heap)
            if owners[group] != group or pushed_at != scanned_at[group] or merges[components[group]] <= 0:
                continue
            partner = partners[group]
            if changed_at[partner] < pushed_at:
                weight = shared[group]
                if members[partner] > members[group]:
                    group, partner = partner, group
                inner[group] += inner[partner] + 2 * weight
                degrees[group] += degrees[partner]
                members[group] += members[partner]
                following[tails[group]], tails[group] = partner, tails[partner]
                changed_at[group] = changed_at[partner] = clock
                merges[components[group]] -= 1
                while partner >= 0:
                    owners[partner] = group
                    partner = following[partner]
                clock += 1

        found, node = 0, group
        while node >= 0:
            for link in range(offsets[node], ends[node]):
                other = owners[targets[link]]
                met[found] = other
                found += (sums[other] == 0) & (weights[link] > 0)
                sums[other] += weights[link]
            ends[node] = offsets[node]
            node = following[node]

        best, node = -math.inf, group
        for index in range(found):
            other = met[index]
            weight, sums[other] = sums[other], 0.0
            if other == group:
                continue
            while ends[node] == offsets[node + 1]:
                node = following[node]
            targets[ends[node]], weights[ends[node]] = other, weight
            ends[node] += 1
            gain = (inner[group] + inner[other] + 2 * weight) / (degrees[group] + degrees[other])
            gain -= inner[group] / degrees[group] + inner[other] / degrees[other]
            if gain > best:
                best, partners[group], shared[group] = gain, other, weight
        scanned_at[group] = clock
        if best > -math.inf:
            heapq.heappush(heap, (-best, group, clock))
    return owners
