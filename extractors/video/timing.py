"""From the timestamps that files hold to times that rise, and from a span to its frames."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...artifacts.errors import VideoError
from ...artifacts.stages import Source, Timeline

Seconds = NDArray[np.float64]

_JUMP_SECONDS = 10.0  # FFmpeg's own threshold for a break in a broadcast clock


def slack_seconds(times: Seconds) -> float:
    """How far apart two moments may be and count as one: Matroska and FLV round to milliseconds."""
    return min(1e-3, float(times[-1] - times[0]) / len(times) / 4)


def usual_step(times: Seconds, default: float) -> float:
    """The median time from one frame to the next."""
    steps = np.diff(times)
    steps = steps[steps > 0]
    return float(np.median(steps)) if len(steps) else default


def one_clock(pts: Seconds, dts: Seconds, step: float, *, may_jump: bool) -> Seconds:
    """Put packets on one clock, filling in missing stamps and joining restarts end to end.

    pts, dts: (packets,) in file order, NaN where missing. step: a frame's length by the header.
    may_jump: the container's clock can leap forward with no pause in the picture.
    """
    shown = _filled(dts if np.isnan(pts).sum() > np.isnan(dts).sum() else pts, step)
    # Only decoding times can show a restart, since showing times go back at every B-frame.
    known = np.flatnonzero(~np.isnan(dts))
    steps = np.diff(dts[known])
    step = usual_step(dts[known], step)
    breaks = steps < 0
    if may_jump:
        # Here FFmpeg guesses most stamps, and is sometimes a frame or two out: joining at those would drift.
        breaks = (steps < -5 * step) | (steps > max(_JUMP_SECONDS, 10 * step))
    edges = [0, *known[1:][breaks], len(shown)]
    end = None
    for first, stop in pairwise(edges):
        if end is not None:
            shown[first:stop] += end - shown[first:stop].min()
        end = shown[first:stop].max() + step
    return shown


def rising(times: Seconds, step: float) -> Seconds:
    """Sort times, and spread frames that share one over the gap to the next."""
    times = np.sort(times)
    times[1:][np.diff(times) == 0] = np.nan
    return _filled(times, step)


def _filled(stamps: Seconds, step: float) -> Seconds:
    """A copy with each NaN interpolated between its neighbours, or counted on from the nearest."""
    steady = np.arange(len(stamps), dtype=np.float64) * step
    missing = np.isnan(stamps)
    if missing.all():
        return steady
    known = np.flatnonzero(~missing)
    guessed = steady + np.interp(np.arange(len(stamps)), known, (stamps - steady)[known])
    return np.where(missing, guessed, stamps)


def cut(times: Seconds, end_seconds: float, source: Source, size: tuple[int, int]) -> tuple[int, Timeline]:
    """The first frame and the timeline of the part of a video that `source` asks for.

    A span holds the frames that begin at or after its start and before its end. If none does, it
    holds the one on show.
    """
    start, end = source.start_seconds or 0.0, source.end_seconds
    if end is not None and end <= start:
        raise VideoError(f"the span ends at {end:g} s, which is not after its start at {start:g} s")
    if start >= end_seconds:
        raise VideoError(f"the span starts at {start:g} s, but the video ends at {end_seconds:g} s")
    slack = slack_seconds(times)
    first = int(np.searchsorted(times, start - slack))
    stop = len(times) if end is None else int(np.searchsorted(times, end - slack))
    if first == stop:
        first = max(first - 1, 0)
        stop = first + 1
    finish = end_seconds if stop == len(times) else float(times[stop])
    if end is not None:
        # A still picture may stay up long after the span is over.
        finish = min(finish, float(times[first]) + end - start)
    finish = max(finish, float(times[stop - 1]))
    begins = Source(source.path, float(times[first]))
    return first, Timeline(times[first:stop] - times[first], finish - float(times[first]), *size, begins)
