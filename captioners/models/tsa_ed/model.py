"""TSA-ED (Wu et al., CVPR 2018): an LSTM decoder that attends to trajectory clusters and merges them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....parsing.transitions import SHIFT
from ...batches import CaptionBatch, LazyCandidates, Loss, VideoBatch
from ...interface import Captioner
from ...layers.dropout import Dropout
from ...layers.lstm import Lstm
from ...settings import Sizes
from ...traces import Arc, TreeTrace
from ...transfers import send
from .attention import Attended, Attention, CandidateTable, Embedded, Shares
from .grounding import Grounding
from .merging import Hypothesis, region_of
from .predictor import TransitionPredictor, arcs_before_shifts, stack_words
from .settings import TsaSettings


@dataclass(frozen=True)
class Encoded:
    hidden: Tensor  # (videos, LSTM width)
    cell: Tensor
    candidates: Sequence[LazyCandidates]
    embedded: Embedded | None  # of all the videos' candidates, one video after another


@dataclass(frozen=True)
class State:
    hidden: Tensor  # (hypotheses, LSTM width)
    cell: Tensor
    hypotheses: list[Hypothesis]  # each has shifted the word that the search is about to choose
    words: list[tuple[int, ...]]  # which these do not hold yet
    table: CandidateTable | None

    def select(self, indices: Tensor) -> "State":
        kept = indices.tolist()
        hypotheses, words = [self.hypotheses[index] for index in kept], [self.words[index] for index in kept]
        return State(self.hidden[indices], self.cell[indices], hypotheses, words, self.table)


class TsaEd(Captioner[Encoded, State]):
    """Without `merge` it is tsa-ed-flat, and without `attend` too, tsa-ed-global (Table 3)."""

    def __init__(
        self, settings: TsaSettings, sizes: Sizes, *, attend: bool = True, merge: bool = True
    ) -> None:
        super().__init__(sizes)
        self.settings = settings
        narrow, wide = settings.embedding_width, settings.lstm_width
        self.frames = nn.Linear(sizes.feature_width, narrow)
        self.encoder = Lstm(narrow, 0, wide)
        self.words = nn.Embedding(sizes.vocabulary, narrow)
        self.attention = Attention(settings, sizes.candidate_width) if attend else None
        self.decoder = Lstm(narrow, narrow if attend else 0, wide)
        self.output = nn.Linear(wide, sizes.vocabulary)
        self.predictor = TransitionPredictor(settings, sizes) if attend and merge else None
        self.grounding = Grounding(narrow, sizes.vocabulary) if attend and settings.grounding_weight else None
        self.dropout = Dropout(settings.dropout)

    def encode(self, videos: VideoBatch) -> Encoded:
        """Section 3.3."""
        count, rows, _ = videos.features.shape
        chosen = send(self._segment_rows(count, rows), videos.features.device)
        features = self.standardize(videos.features[torch.arange(count, device=chosen.device), chosen])
        zeros = features.new_zeros(count, self.settings.lstm_width)
        inputs = self.dropout(self.frames(features.flatten(0, 1)))
        states, cell = self.encoder.unroll(inputs, [count] * len(chosen), zeros, zeros)
        if self.attention is None:
            return Encoded(states[-1], cell, (), None)
        assert videos.candidates is not None
        descriptors = np.concatenate([each.descriptors for each in videos.candidates])
        contrasts = [each.contrast for each in videos.candidates for _ in range(len(each.descriptors))]
        return Encoded(states[-1], cell, videos.candidates, self.attention.embed(descriptors, contrasts))

    def _segment_rows(self, videos: int, rows: int) -> Tensor:
        """(segments, videos): a random row of each segment in training, and otherwise the middle one."""
        edges = torch.arange(self.settings.segments + 1)[:, None] * rows // self.settings.segments
        place = torch.rand(len(edges) - 1, videos) if self.training else torch.full((1, videos), 0.5)
        return edges[:-1] + (place * edges.diff(dim=0)).long()

    def loss(self, encoded: Encoded, captions: CaptionBatch, video_index: Tensor) -> Loss:
        """Eq. 9, along the oracle's transitions. Sorted by length, the captions need no padding."""
        sentences, device = captions.sentences, video_index.device
        order = sorted(range(len(sentences)), key=lambda caption: -len(sentences[caption]))
        counts = [
            sum(len(each) >= step for each in sentences) for step in range(len(sentences[order[0]]) + 1)
        ]
        packed = [(caption, step) for step, count in enumerate(counts) for caption in order[:count]]
        caption_of, step_of = send(packed, device).T
        videos = video_index[caption_of[: len(order)]]

        table, listed = self._table(encoded), captions.videos or video_index.tolist()
        hypotheses = [Hypothesis(listed[caption]) for caption in order]
        arcs, auxiliary = [], 0.0
        if self.predictor is not None:
            assert captions.transitions is not None
            arcs = [arcs_before_shifts(captions.transitions[caption]) for caption in order]
            auxiliary = self.predictor.loss(sentences, captions.transitions)

        shares: list[Shares] = []

        def context_at(step: int, hidden: Tensor) -> Tensor:
            assert table is not None
            del hypotheses[len(hidden) :]
            for index, moves in enumerate(arcs[: len(hidden)]):
                for move in moves[step]:
                    hypotheses[index] = _arc(hypotheses[index], move, table)
            attended = table.attend(hypotheses, hidden, choose=bool(arcs))
            shares.append(attended.shares)
            hypotheses[:] = map(Hypothesis.shift, hypotheses, attended.candidates)
            return self.dropout(attended.contexts)

        previous = self.dropout(self.words(captions.previous[caption_of, step_of]))
        start = encoded.hidden.index_select(0, videos), encoded.cell.index_select(0, videos)
        if self.training and self.attention and self.settings.encoder_dropout:
            kept = torch.rand(len(videos), 1, device=device) >= self.settings.encoder_dropout
            start = start[0] * kept, start[1] * kept
        states, _ = self.decoder.unroll(previous, counts, *start, context_at if table else None)
        logits = self.output(self.dropout(torch.cat(states)))
        targets = captions.targets[caption_of, step_of]
        losses = F.cross_entropy(logits, targets, reduction="none")
        if self.grounding and table:
            words = [(*sentences[caption], self.sizes.tokens.end)[step] for caption, step in packed]
            grounding = self.grounding(self.dropout(table.embedded.values), shares, words)
            auxiliary = auxiliary + self.settings.grounding_weight * grounding
        return Loss(losses.new_zeros(len(order)).index_add(0, caption_of, losses), auxiliary, logits)

    def _table(self, encoded: Encoded) -> CandidateTable | None:
        if self.attention is None or encoded.embedded is None:
            return None
        return CandidateTable(self.attention, encoded.candidates, encoded.embedded)

    def start(self, encoded: Encoded) -> State:
        hypotheses = [Hypothesis(video) for video in range(len(encoded.hidden))]
        return State(encoded.hidden, encoded.cell, hypotheses, [()] * len(hypotheses), self._table(encoded))

    def step(self, state: State, words: Tensor) -> tuple[Tensor, State]:
        state, _ = self._advance(state, words)
        return self.output(state.hidden), state  # eq. 7

    def _advance(self, state: State, last_words: Tensor) -> tuple[State, Attended | None]:
        """Make the arcs that the predictor asks for, and then one shift (eq. 6)."""
        hypotheses, words, attended = state.hypotheses, state.words, None
        if state.table is not None:
            words = [
                (*earlier, word) if hypothesis.stack else ()
                for hypothesis, earlier, word in zip(hypotheses, words, last_words.tolist(), strict=True)
            ]
            hypotheses = self._predict_arcs(hypotheses, words, state.table)
            attended = state.table.attend(hypotheses, state.hidden)
            hypotheses = list(map(Hypothesis.shift, hypotheses, attended.candidates))
        context = attended.contexts if attended else None
        hidden, cell = self.decoder.step(self.words(last_words), context, state.hidden, state.cell)
        return State(hidden, cell, hypotheses, words, state.table), attended

    def _predict_arcs(
        self, hypotheses: Sequence[Hypothesis], words: Sequence[Sequence[int]], table: CandidateTable
    ) -> list[Hypothesis]:
        hypotheses = list(hypotheses)
        if self.predictor is None:
            return hypotheses
        asking = range(len(hypotheses))
        while asking := [index for index in asking if len(hypotheses[index].stack) > 1]:
            stacks = [
                stack_words(hypotheses[index].stack, words[index], self.sizes.tokens) for index in asking
            ]
            logits = self.predictor(stacks)
            moves = dict(zip(asking, logits.argmax(1).tolist(), strict=True))
            asking = [index for index in asking if moves[index] != SHIFT]
            for index in asking:
                hypotheses[index] = _arc(hypotheses[index], moves[index], table)
        return hypotheses

    @torch.no_grad()
    def trace(self, video: VideoBatch, words: Sequence[int]) -> TreeTrace:
        """The predictor is greedy, so feeding the words again repeats what the search did."""
        rows = tuple(self._segment_rows(1, video.features.shape[1])[:, 0].tolist())
        state = self.start(self.encode(video))
        if state.table is None:
            return TreeTrace(rows, (), (), ())
        boxes = state.table.videos[0].boxes
        regions, weights = [], []
        for word in (self.sizes.tokens.start, *words):
            state, attended = self._advance(state, torch.tensor([word], device=state.hidden.device))
            assert attended is not None
            regions.append(region_of(attended.candidates[0], boxes))
            weights.append(float(attended.weights[0]))
        (hypothesis,) = state.hypotheses
        arcs = list(hypothesis.arcs)
        if self.predictor is not None:
            waiting = [item.word for item in hypothesis.stack[:-1]]  # the top one is the end token
            arcs += [
                Arc(waiting[top - 1], waiting[top], len(words), None)
                for top in range(len(waiting) - 1, 0, -1)
            ]
        return TreeTrace(rows, tuple(regions[:-1]), tuple(weights[:-1]), tuple(arcs))

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        rates = {"predictor": self.settings.predictor_learning_rate}
        if self.attention:
            # At the full rate, the encoder learns the training clips by heart before the attention is of use.
            rates |= dict.fromkeys(("frames", "encoder"), learning_rate * self.settings.encoder_rate)
        return [
            {"params": parameters, "lr": rates.get(name, learning_rate)}
            for name, part in self.named_children()
            if (parameters := list(part.parameters()))
        ]

    def validation_figures(self, captions: CaptionBatch) -> dict[str, float]:
        if self.predictor is None or captions.transitions is None:
            return {}
        return self.predictor.accuracy(captions.sentences, captions.transitions)


def _arc(hypothesis: Hypothesis, move: int, table: CandidateTable) -> Hypothesis:
    return hypothesis.arc(move, table.videos[hypothesis.video].boxes)
