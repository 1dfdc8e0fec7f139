"""Attention over each hypothesis's own candidates (TSA-ED, eqs. 3 to 5)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from ....artifacts.records import Candidates
from ...batches import LazyCandidates
from ...traces import Region
from ...transfers import send
from .merging import WHOLE_VIDEO, Candidate, Cells, Hypothesis, cells_under, roi_pool
from .settings import TsaSettings


class Embedded(NamedTuple):
    values: Tensor  # (candidates, embedding width): F in eq. 5
    keys: Tensor  # (candidates, attention width): W_v V in eq. 3


class Shares(NamedTuple):
    """The attention of several hypotheses, one after another."""

    rows: Tensor  # of the table of candidates
    log_weights: Tensor  # on each of those rows
    counts: NDArray[np.int64]  # (hypotheses,): how many rows each has


class Normalizer(nn.Module):
    """Brings descriptors to one scale, which merges' maxima would exceed, and removes what all share."""

    mean: Tensor
    count: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("count", torch.zeros((), dtype=torch.long))

    def forward(self, features: Tensor, *, learn: bool) -> Tensor:
        """features: (candidates, channels). With `learn`, they join the mean of all seen so far."""
        features = F.layer_norm(features, features.shape[1:], eps=1e-12)
        if learn:
            self.count += len(features)
            self.mean += (features.mean(0) - self.mean) * (len(features) / self.count)
        # Each row's mean square is 1, so this is the variance that centring leaves.
        return (features - self.mean) / (1 - self.mean.square().mean()).clamp(min=0.01).sqrt()


class Attention(nn.Module):
    def __init__(self, settings: TsaSettings, channels: int) -> None:
        super().__init__()
        self.normalize = Normalizer(channels) if settings.normalize_candidates else None
        self.value = nn.Linear(channels, settings.embedding_width)
        self.key = nn.Linear(settings.embedding_width, settings.attention_width, bias=False)
        self.query = nn.Linear(settings.lstm_width, settings.attention_width, bias=False)
        self.score = nn.Linear(settings.attention_width, 1, bias=False)

    def embed(
        self, descriptors: NDArray[np.float32], contrasts: Sequence[float], *, merged: bool = False
    ) -> Embedded:
        """descriptors: (candidates, channels), of clusters or of merges. contrasts: their videos'."""
        features = send(descriptors, self.value.weight.device, self.value.weight.dtype)
        if self.normalize:
            features = self.normalize(features, learn=self.training and not merged)
            if any(each != 1 for each in contrasts):  # never in training
                features = features * send(contrasts, features.device, features.dtype)[:, None]
        values = self.value(features)
        return Embedded(values.to(features.dtype), self.key(values).to(features.dtype))

    def forward(
        self, table: Embedded, rows: Sequence[NDArray[np.int64]], hidden: Tensor
    ) -> tuple[Tensor, Shares, tuple[Tensor, Tensor]]:
        """Hypothesis h, with state `hidden[h]`, attends to the table's `rows[h]`. Nothing is padded.

        Returns the contexts, (hypotheses, embedding width), the weights, and each one's choice as a weight
        and a place in its rows: the whole video if that has half of the attention, else the best other.
        """
        counts = np.array([len(each) for each in rows])
        starts = counts.cumsum() - counts
        owners = np.repeat(np.arange(len(rows)), counts)
        flat = np.stack([np.concatenate(rows), owners, np.arange(len(owners)) - starts[owners]])
        row, owner, slot = send(flat, hidden.device)
        # tanh(x) = 2 sigmoid(2x) - 1, and the softmax ignores the constant. The sigmoid is much the quicker.
        queries = 2 * self.query(hidden).to(hidden.dtype)
        mixed = queries.index_select(0, owner).add_(table.keys.index_select(0, row), alpha=2)
        # In bfloat16 a CPU would compile each new number of rows, and forget the LSTM's shapes meanwhile.
        with torch.autocast(hidden.device.type, enabled=False):
            scores = mixed.sigmoid_() @ (2 * self.score.weight[0])  # eq. 3
        padded = scores.new_full((len(rows), counts.max()), -torch.inf).index_put((owner, slot), scores)
        padded = padded.log_softmax(1)  # eq. 4
        log_weights = padded[owner, slot]
        contexts = F.embedding_bag(
            row, table.values, send(starts, hidden.device), mode="sum", per_sample_weights=log_weights.exp()
        )
        # An object's share is split among its many clusters, each of which the whole video would outweigh.
        ranked = padded.detach().exp()
        ranked[:, WHOLE_VIDEO] *= ranked[:, WHOLE_VIDEO] >= 0.5
        return contexts, Shares(row, log_weights, counts), ranked.max(1)


class Attended(NamedTuple):
    contexts: Tensor  # (hypotheses, embedding width): eq. 5
    candidates: list[Candidate]  # the one that each chose
    weights: Tensor  # (hypotheses,), on that one
    shares: Shares


class CandidateTable:
    """The candidates of one batch of videos, and the merges that its hypotheses have needed so far.

    Rows are only ever added. A merge is pooled when it is first attended over, so never if it is merged
    again before the next word, and only once for all the boxes that cover the same cells.
    """

    def __init__(self, attention: Attention, videos: Sequence[LazyCandidates], embedded: Embedded) -> None:
        self.videos = videos
        self._attention, self.embedded = attention, embedded
        self._starts = np.cumsum([0, *(len(video.boxes) for video in videos)]).tolist()
        self._with_maps: dict[int, Candidates] = {}
        self._row_of_cells: dict[tuple[int, Cells], int] = {}
        self._row_of_region: dict[Region, int] = {}

    def attend(self, hypotheses: Sequence[Hypothesis], hidden: Tensor, *, choose: bool = True) -> Attended:
        """To `choose` waits for a GPU, and only merges and traces need it. Else each takes the video."""
        self._add_merges(hypotheses)
        rows = [self._rows(hypothesis) for hypothesis in hypotheses]
        contexts, shares, (weights, best) = self._attention(self.embedded, rows, hidden)
        slots = best.tolist() if choose else [WHOLE_VIDEO] * len(rows)
        chosen: list[Candidate] = []
        for hypothesis, own, slot in zip(hypotheses, rows, slots, strict=True):
            merge = slot - (len(own) - len(hypothesis.merged))
            chosen.append(
                hypothesis.merged[merge] if merge >= 0 else int(own[slot]) - self._starts[hypothesis.video]
            )
        return Attended(contexts, chosen, weights, shares)

    def _rows(self, hypothesis: Hypothesis) -> NDArray[np.int64]:
        start, stop = self._starts[hypothesis.video : hypothesis.video + 2]
        rows = list(range(start, stop))
        for removed in sorted(hypothesis.removed, reverse=True):
            del rows[removed]
        return np.array(rows + [self._row_of_region[region] for region in hypothesis.merged], np.int64)

    def _add_merges(self, hypotheses: Sequence[Hypothesis]) -> None:
        pooled, contrasts = [], []
        for hypothesis in hypotheses:
            for region in hypothesis.merged:
                if region in self._row_of_region:
                    continue
                if hypothesis.video not in self._with_maps:
                    self._with_maps[hypothesis.video] = self.videos[hypothesis.video].with_maps()
                video = self._with_maps[hypothesis.video]
                cells = cells_under(region.box, video)
                if (hypothesis.video, cells) not in self._row_of_cells:
                    self._row_of_cells[hypothesis.video, cells] = len(self.embedded.values) + len(pooled)
                    pooled.append(roi_pool(video.maps, cells))
                    contrasts.append(self.videos[hypothesis.video].contrast)
                self._row_of_region[region] = self._row_of_cells[hypothesis.video, cells]
        if pooled:
            new = self._attention.embed(np.stack(pooled), contrasts, merged=True)
            self.embedded = Embedded(*(torch.cat(pair) for pair in zip(self.embedded, new, strict=True)))
