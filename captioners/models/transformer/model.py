"""A pre-norm transformer decoder (Vaswani et al., 2017; Xiong et al., 2020) over a video's rows."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...batches import VideoBatch
from ...interface import PrefixCaptioner
from ...layers.dropout import Dropout
from ...prefixes import Prefixes
from ...settings import Sizes
from .settings import TransformerSettings

_EMBEDDING_SCALE = 0.3  # as in TDConvED


@dataclass(frozen=True)
class State:
    rows: list[Tensor]  # each block's keys and values of the videos, (videos, rows, 2 width)
    video: Tensor  # (hypotheses,)
    past: list[Tensor]  # each block's keys and values of the words, (hypotheses, words, 2 width)

    def select(self, indices: Tensor) -> Self:
        return replace(self, video=self.video[indices], past=[each[indices] for each in self.past])


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.remember = nn.Linear(width, 2 * width)  # gives a key and a value, side by side

    def forward(self, states: Tensor, memory: Tensor, visible: Tensor | None) -> Tensor:
        """states: (batch, queries, width). memory: (batch, keys, 2 width). visible: (queries, keys)."""
        parts = (self.query(states), *memory.chunk(2, -1))
        query, key, value = (each.unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in parts)
        return self.output(
            F.scaled_dot_product_attention(query, key, value, visible).transpose(1, 2).flatten(2)
        )


class Block(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        width, self.dropout = settings.width, Dropout(settings.dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_words, self.to_rows = Attention(width, settings.heads), Attention(width, settings.heads)
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(
        self, states: Tensor, past: Tensor | None, words_seen: Tensor | None, rows: Tensor, rows_seen: Tensor
    ) -> tuple[Tensor, Tensor]:
        """states: (batch, words, width). Returns the new ones, and `past` with these words added.

        All videos' rows stand in one sequence, of which `rows_seen` shows each word its own video's.
        """
        normal = self.norms[0](states)
        memory = self.to_words.remember(normal)
        memory = memory if past is None else torch.cat([past, memory], 1)
        states = states + self.dropout(self.to_words(normal, memory, words_seen))
        seen = self.to_rows(self.norms[1](states).flatten(0, 1)[None], rows.flatten(0, 1)[None], rows_seen)
        states = states + self.dropout(seen.view_as(states))
        return states + self.dropout(self.feed(self.norms[2](states))), memory


class Transformer(PrefixCaptioner[list[Tensor], State]):
    def __init__(self, settings: TransformerSettings, sizes: Sizes) -> None:
        super().__init__(sizes)
        width = settings.width
        self.dropout, self.feature_dropout = Dropout(settings.dropout), Dropout(settings.feature_dropout)
        self.project, self.row_norm = nn.Linear(sizes.feature_width, width), nn.LayerNorm(width)
        self.words, self.positions, self.row_positions = embeddings = [
            nn.Embedding(count, width) for count in (sizes.vocabulary, sizes.longest_caption + 1, sizes.rows)
        ]
        for embedding in embeddings:
            nn.init.normal_(embedding.weight, std=_EMBEDDING_SCALE)
        self.blocks = nn.ModuleList(Block(settings) for _ in range(settings.blocks))
        self.norm, self.output = nn.LayerNorm(width), nn.Linear(width, sizes.vocabulary)

    def encode(self, videos: VideoBatch) -> list[Tensor]:
        rows = self.project(self.feature_dropout(self.standardize(videos.features)))
        rows = self.dropout(self.row_norm(rows + self.row_positions.weight[: rows.shape[1]]))
        return [block.to_rows.remember(rows) for block in self.blocks if isinstance(block, Block)]

    def logits(self, encoded: list[Tensor], prefixes: Prefixes) -> Tensor:
        """The prefixes stand in one sequence, in which each sees itself and its ancestors."""
        ancestors, count = prefixes.windows(len(prefixes.counts)), len(prefixes.word)
        seen = ancestors.new_zeros(count, count + 1, dtype=torch.bool).scatter(1, ancestors + 1, True)[:, 1:]
        states = self._embed(prefixes.word, prefixes.length)[None]
        return self._decode(states, State(encoded, prefixes.video, []), seen)[0]

    def start(self, encoded: list[Tensor]) -> State:
        return State(encoded, torch.arange(len(encoded[0]), device=encoded[0].device), [])

    def step(self, state: State, words: Tensor) -> tuple[Tensor, State]:
        position = torch.full_like(words, state.past[0].shape[1] if state.past else 0)
        return self._decode(self._embed(words, position)[:, None], state, None)

    def _embed(self, words: Tensor, position: Tensor) -> Tensor:
        # Positions past the longest training caption were never learned, so they share the last one.
        return self.dropout(
            self.words(words) + self.positions(position.clamp(max=self.sizes.longest_caption))
        )

    def _decode(self, states: Tensor, state: State, words_seen: Tensor | None) -> tuple[Tensor, State]:
        videos, count, _ = state.rows[0].shape
        rows_seen = state.video[:, None] == torch.arange(videos * count, device=states.device) // count
        past = []
        for index, (block, rows) in enumerate(zip(self.blocks, state.rows, strict=True)):
            states, memory = block(
                states, state.past[index] if state.past else None, words_seen, rows, rows_seen
            )
            past.append(memory)
        return self.output(self.dropout(self.norm(states.flatten(0, 1)))), replace(state, past=past)
