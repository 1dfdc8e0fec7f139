"""What `decode` needs of a back end."""

from collections.abc import Generator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...artifacts.stages import Frame, Timeline

Indices = NDArray[np.int64]
SOUND, DOUBTFUL, CORRUPT = range(3)  # a doubtful frame decoded well, but may build on one that did not


class StartAgain(Exception):
    """Decoding proved the reader's plan wrong. It has made a better one, and maybe a new timeline."""


class Reader(Protocol):
    """One opened source. Making one raises `VideoError` if it holds no usable video."""

    name: str  # the library and its version
    timeline: Timeline
    damage: str | None  # complete once `frames` has run to its end

    @property
    def harm(self) -> Indices | None:
        """`SOUND`, `DOUBTFUL` or `CORRUPT` for each frame, if it is known where the damage lies."""
        ...

    @property
    def tone_mapped(self) -> bool:
        """Whether any frame so far was brought from HDR into the standard range."""
        ...

    def frames(self, wanted: Indices) -> Generator[tuple[int, Frame]]:
        """Yield each wanted frame (rising, no repeats) with its index, or raise `StartAgain`."""
        ...
