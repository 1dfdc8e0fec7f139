"""Generated videos whose cuts are known."""

import numpy as np

from support.backbones import pictures


def shot(count, seed):
    """A slow pan over a picture of its own."""
    wide = pictures(1, 48, 64 + count // 4 + 1, seed)[0]
    return [wide[:, index // 4 : index // 4 + 64] for index in range(count)]


def blank(count, level=0):
    return [np.full((48, 64, 3), level, np.uint8)] * count


def film(*counts):
    return [frame for seed, count in enumerate(counts) for frame in shot(count, seed)]
