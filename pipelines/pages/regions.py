"""TSA-ED's candidates, drawn on frames."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from ...artifacts.records import Clusters, Tracks
from ...captioners.models.tsa_ed.merging import WHOLE_VIDEO
from ...captioners.traces import Region
from .markup import tag
from .stills import Stills

_COLOURS = ("#00d5ff", "#ff4fd8", "#a6ff2e", "#ffb000", "#8f7bff", "#00f0a8", "#ff6a4d")
_MOST_TRACKS = 40  # drawn of one cluster on one frame
_MOMENTS = (0.2, 0.55, 0.9)  # of a region's time span


class RegionPainter:
    def __init__(self, regions: Iterable[Region], tracks: Tracks, clusters: Clusters, stills: Stills) -> None:
        self._tracks, self._labels, self._stills = tracks, clusters.labels, stills
        rows = dict.fromkeys(row for region in regions for row in region.members if row != WHOLE_VIDEO)
        self._colours = {row: _COLOURS[place % len(_COLOURS)] for place, row in enumerate(rows)}

    def frames(self, region: Region) -> list[int]:
        """An early, a middle and a late frame of its clusters, or of the video if it has none."""
        starts = self._tracks.start_frames[np.isin(self._labels + 1, _clusters(region))]
        if not len(starts):
            return [round(moment * (self._tracks.frame_count - 1)) for moment in _MOMENTS]
        # By the tracks and not by the box, since a merge's clusters may lie apart in time.
        steps = self._tracks.points.shape[1] - 1
        return [
            int(np.quantile(starts, moment, method="nearest")) + round(moment * steps) for moment in _MOMENTS
        ]

    def name(self, region: Region) -> Element:
        parts: list[Element | str] = ["merge of "] if region.merged else []
        for row in region.members:
            if row == WHOLE_VIDEO:
                parts += ["whole video", " + "]
            else:
                swatch = tag("i.swatch", style=f"background:{self._colours[row]}")
                parts += [tag("span.cluster", swatch, f"cluster {row - 1}"), " + "]
        return tag("span", *parts[:-1])

    def drawn(self, region: Region, frame: int) -> list[Element]:
        """Its clusters' tracks up to this frame, each cluster in a box, and a merge's own box, dashed."""
        shapes = [shape for row in _clusters(region) for shape in self._cluster(row, frame)]
        if region.merged:
            corners = np.reshape(region.box, (2, 3))[:, :2] * (self._stills.width, self._stills.height)
            shapes.append(_rectangle("rect.merged", *corners.tolist()))
        return shapes

    def _cluster(self, row: int, frame: int) -> list[Element]:
        tracks = self._tracks
        ages = frame - tracks.start_frames
        live = np.flatnonzero((self._labels == row - 1) & (ages >= 0) & (ages < tracks.points.shape[1]))
        if not len(live):
            return []
        scale = np.array([self._stills.width / tracks.width, self._stills.height / tracks.height])
        points, ages = tracks.points[live] * scale, ages[live]
        heads = points[np.arange(len(live)), ages]
        shown = np.linspace(0, len(live) - 1, min(len(live), _MOST_TRACKS)).astype(int)
        # Backwards from the head in steps of 3, which is as smooth as a small picture can show.
        tails = (
            "M" + "L".join(f"{x:.0f} {y:.0f}" for x, y in points[at, ages[at] :: -3]) + "h0" for at in shown
        )
        box = _rectangle("rect", (heads.min(0) - 5).tolist(), (heads.max(0) + 5).tolist())
        return [tag("g.tracks", tag("path", d="".join(tails)), box, stroke=self._colours[row])]


def _clusters(region: Region) -> list[int]:
    return [row for row in region.members if row != WHOLE_VIDEO]


def _rectangle(name: str, low: Sequence[float], high: Sequence[float]) -> Element:
    return tag(name, x=low[0], y=low[1], width=high[0] - low[0], height=high[1] - low[1])
