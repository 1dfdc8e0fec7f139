"""What a model can show of how it read a video, for the pages that explain a caption. No torch here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, ...]  # x0, y0, t0, x1, y1, t1, each from 0 to 1


@dataclass(frozen=True)
class FrameTrace:
    """How a model that attends to rows, such as TDConvED, read one video."""

    attention: NDArray[np.float32] | None  # (words, rows), eq. 9; None in the variants without it
    # (blocks, rows, kernel), eq. 3: tap n of row i reads at i + n - kernel // 2 + offset, in rows.
    offsets: NDArray[np.float32] | None  # None without encoder blocks


@dataclass(frozen=True)
class Region:
    """A candidate, as a place in the video."""

    box: Box
    members: tuple[int, ...]  # rows of the video's `Candidates`: 0 is the whole video, c + 1 cluster c
    merged: bool


@dataclass(frozen=True)
class Arc:
    head: int  # positions in the caption
    child: int
    words_before: int  # how many had been emitted
    region: Region | None  # what it made; None if it only closes the tree after the end token


@dataclass(frozen=True)
class TreeTrace:
    """How TSA-ED read one video."""

    rows: tuple[int, ...]  # of the features, one for each segment
    attended: tuple[Region, ...]  # each word's candidate; empty in tsa-ed-global
    weights: tuple[float, ...]  # and its attention, eq. 4
    arcs: tuple[Arc, ...]  # in the order made; empty but in tsa-ed
