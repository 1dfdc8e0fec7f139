"""A training's videos: their number of rows, their statistics and their checksum, with few files read."""

import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from ...captioners.layers.standardizer import Standardizer
from ...captioners.loader import USUAL_ROWS, choose_rows, chunks
from ...captioners.settings import TrainSettings
from ..console import progress
from ..dataset.inputs import Inputs
from ..workers.resources import usable_cores, usable_memory_bytes

_FIRST_VIDEOS = 20
_READ_AT_ONCE = 8
_SAMPLED_VIDEOS = 1000  # at least so many give the features' statistics, and under twice as many


class TrainingVideos:
    """`ids` are by split. A large set's training videos are mostly left for the first epoch to read."""

    def __init__(
        self, inputs: Inputs, ids: Mapping[str, Sequence[str]], settings: TrainSettings, device: torch.device
    ) -> None:
        self._inputs, self._train, self._scored = inputs, ids["train"], [*ids["test"], *ids["val"]]
        if (megabytes := settings.memory_megabytes) is None:
            # A third of the memory, for a run that has all the cores: a recipe's runs share both.
            share = min(1, torch.get_num_threads() / usable_cores())
            megabytes = int(usable_memory_bytes() / 3 * share) >> 20
        # The first videos nearly always tell the number of rows, and so each file is read only once.
        first = (len(each[id_]) for each in inputs.features for id_ in self._train[:_FIRST_VIDEOS])
        self._open(settings.rows or choose_rows(first), megabytes, device)
        if not settings.rows and self.rows != USUAL_ROWS:  # which one video of another length would make it
            self._check(self._train)
            rows = choose_rows(length for id_ in self._train for length in self.loader.lengths[id_])
            if rows != self.rows:
                self._open(rows, megabytes, device)

    def checksum(self) -> int:
        """The CRC-32 of all the features end to end. It is quick once an epoch has read them."""
        self._check(self._train)
        zeros = bytes(self.rows * self._inputs.width * 4)
        checksum, of_zeros = 0, zlib.crc32(zeros)
        for video_id in (*self._scored, *self._train):  # a CRC is affine, so the videos' own ones suffice
            checksum = zlib.crc32(zeros, checksum) ^ of_zeros ^ self.loader.checksums[video_id]
        return checksum

    def _open(self, rows: int, megabytes: int, device: torch.device) -> None:
        """Fit the standardizer, and check the test and validation videos, so that none fails late."""
        self.rows, self.loader = rows, self._inputs.loader(rows, megabytes, device)
        self._check(self._scored)
        sample = self._train[:: max(1, len(self._train) // _SAMPLED_VIDEOS)]
        self.standardizer = Standardizer(self._inputs.width)
        widths = [each.width for each in self._inputs.features]
        self.standardizer.fit(self._read("Reading features", sample), widths)

    def _check(self, ids: Sequence[str]) -> None:
        if unread := [each for each in ids if each not in self.loader.checksums]:
            deque(self._read("Checking features", unread), maxlen=0)

    def _read(self, label: str, ids: Sequence[str]) -> Iterator[Tensor]:
        with progress(label, len(ids), "videos") as advance:
            for features in self.loader.arrays_ahead(chunks(ids, _READ_AT_ONCE)):
                yield torch.from_numpy(features)
                advance(len(features))
