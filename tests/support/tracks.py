"""Measures of tracks against known motion, and the plain twins of the fast trajectory code."""

import runpy
from pathlib import Path

import numpy as np

from vidcap.artifacts.records import Tracks
from vidcap.artifacts.stages import Timeline

plain_tracker = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/baselines/plain_tracker.py"))


def accuracy(scene, points, start_frames):
    """Counts of all tracks, those that end within 2 px, those on an object, and those that are both."""
    owners, errors = scene.truth(points, start_frames)
    right, on_object = errors < 2, owners > 0
    return np.array([len(points), right.sum(), on_object.sum(), (right & on_object).sum()])


def in_own_cluster(owners, labels):
    """For each track on an object, whether it is in a cluster whose majority is that object."""
    majorities = [np.bincount(owners[labels == label]).argmax() for label in range(labels.max() + 1)]
    return (np.array([*majorities, -1])[labels] == owners)[owners > 0]


def random_tracks(seed, count, *, frames=40, size=(120, 90), flocks=3):
    """Jittery tracks in a few flocks, in no order of time."""
    rng = np.random.default_rng(seed)
    velocities = rng.normal(0, 0.8, (flocks, 2))[rng.integers(flocks, size=count)]
    steps = velocities[:, None] + rng.normal(0, 0.3, (count, 16, 2))
    points = np.clip(rng.uniform(0, size, (count, 1, 2)) + steps.cumsum(axis=1), 0, np.subtract(size, 0.01))
    starts = rng.integers(frames - 15, size=count).astype(np.int32)
    return Tracks(points.astype(np.float32), starts, frames, *size, 1.0)


def run_stage(stage, frames):
    """Feed a stage as a decoder would."""
    height, width = frames[0].shape[:2]
    for index in stage.begin(Timeline(np.arange(len(frames)) / 25, len(frames) / 25, width, height)):
        stage.feed(index, frames[index])
    return stage.finish()


def plain_affinities(tracks, settings):
    """The N×N matrix, pair by pair."""
    points, starts = tracks.points.astype(float) * tracks.scale, tracks.start_frames
    matrix = np.zeros((len(points), len(points)))
    for i, j in zip(*np.triu_indices(len(points), 1), strict=True):
        shared = np.arange(max(starts[i], starts[j]), min(starts[i], starts[j]) + 16)
        if len(shared) < 2:
            continue
        gaps = points[i, shared - starts[i]] - points[j, shared - starts[j]]
        distance = np.hypot(*gaps.T).max()
        if distance < settings.max_distance_pixels:
            matrix[i, j] = matrix[j, i] = np.exp(-np.hypot(*np.diff(gaps, axis=0).T).mean() * distance / 10)
    matrix[matrix <= settings.min_affinity] = 0
    chosen = (-matrix).argsort(axis=1).argsort(axis=1) < settings.neighbours
    return matrix * (chosen | chosen.T)


def plain_clusters(matrix, tracks_per_cluster):
    """Greedy normalised cut, trying every pair at every merge. Returns a set of sets of tracks."""
    reach = (matrix > 0) | np.eye(len(matrix), dtype=bool)
    for _ in range(len(matrix).bit_length()):
        reach = reach @ reach
    found = set()
    for component in {tuple(np.flatnonzero(row)) for row in reach}:
        members = np.eye(len(matrix))[list(component)]
        while len(members) > max(1, int(len(component) / tracks_per_cluster + 0.5)):
            between = members @ matrix @ members.T
            inner, degree = np.diag(between), between.sum(axis=1)
            merged = (inner[:, None] + inner + 2 * between) / (degree[:, None] + degree)
            gain = np.where(
                np.triu(between, 1) > 0, merged - (inner / degree)[:, None] - inner / degree, -np.inf
            )
            first, second = np.unravel_index(gain.argmax(), gain.shape)
            members[first] += members[second]
            members = np.delete(members, second, axis=0)
        found |= {frozenset(np.flatnonzero(row).tolist()) for row in members}
    return found


def plain_descriptors(tracks, labels, maps):
    """Equation 1 of TSA-ED, then the mean over each cluster. maps: (frames, rows, columns, channels)."""
    _, rows, columns, _ = maps.shape
    descriptors = [maps.mean(axis=(0, 1, 2), dtype=float)]
    for label in range(labels.max(initial=-1) + 1):
        of_tracks = []
        for points, start in zip(
            tracks.points[labels == label], tracks.start_frames[labels == label], strict=True
        ):
            total = np.zeros(maps.shape[3])
            for step, (x, y) in enumerate(points.tolist()):
                total += maps[start + step, int(y * rows / tracks.height), int(x * columns / tracks.width)]
            of_tracks.append(total / len(points))
        descriptors.append(np.mean(of_tracks, axis=0))
    return np.array(descriptors)
