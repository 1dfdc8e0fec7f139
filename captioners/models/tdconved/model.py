"""TDConvED (Chen et al., AAAI 2019). docs/tdconved.md lists what the paper leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...batches import CaptionBatch, VideoBatch
from ...interface import PrefixCaptioner
from ...layers.attention import TemporalAttention
from ...layers.dropout import Dropout
from ...prefixes import Prefixes
from ...settings import Sizes
from ...traces import FrameTrace
from .deformable import DeformableBlock
from .settings import TdConvEdSettings

_EMBEDDING_SCALE = 0.3  # at torch's 1, the random start outweighs what a small set can teach


@dataclass(frozen=True)
class Encoded:
    frames: Tensor  # (videos, rows, width): z
    summary: Tensor  # (videos, width): the mean frame's share of the decoder's input
    keys: Tensor | None  # (videos, rows, attention width)
    offsets: list[Tensor]  # for each block, (videos, rows, kernel)


@dataclass(frozen=True)
class State:
    encoded: Encoded
    video: Tensor  # (hypotheses,)
    position: int
    recent: list[Tensor]  # each decoder block's last inputs, (hypotheses, kernel - 1, width)

    def select(self, indices: Tensor) -> Self:
        return replace(self, video=self.video[indices], recent=[each[indices] for each in self.recent])


class TdConvEd(PrefixCaptioner[Encoded, State]):
    """Without `attend` this is the paper's TDConvED₂, and without `convolve` too, its TDConvED₁."""

    def __init__(
        self, settings: TdConvEdSettings, sizes: Sizes, *, convolve: bool = True, attend: bool = True
    ) -> None:
        super().__init__(sizes)
        self.settings = settings
        width, kernel = settings.width, settings.kernel
        self.dropout = Dropout(settings.dropout)
        self.feature_dropout = Dropout(settings.feature_dropout)
        self.project = nn.Linear(sizes.feature_width, width)
        self.encoder = nn.ModuleList(
            DeformableBlock(width, kernel, settings.dropout)
            for _ in range(settings.encoder_blocks if convolve else 0)
        )
        self.words = nn.Embedding(sizes.vocabulary, width)
        self.positions = nn.Embedding(sizes.longest_caption + 1, width)
        for embedding in (self.words, self.positions):
            nn.init.normal_(embedding.weight, std=_EMBEDDING_SCALE)
        self.video = nn.Linear(width, width)  # W_i
        # The two halves of one map of [word, video], so that the video's is computed once a video.
        self.join_word, self.join_video = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.decoder = nn.ModuleList(
            nn.Linear(kernel * width, 2 * width) for _ in range(settings.decoder_blocks)
        )
        self.attention = TemporalAttention(width, settings.attention_width) if attend else None
        self.attended = nn.Linear(width, width) if attend else None
        self.output = nn.Linear(width, sizes.vocabulary)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        named = dict(self.named_parameters())
        offsets = [named.pop(name) for name in list(named) if ".offset." in name]
        return [
            {"params": list(named.values()), "lr": learning_rate},
            {"params": offsets, "lr": learning_rate * self.settings.offset_rate},
        ]

    def encode(self, videos: VideoBatch) -> Encoded:
        frames = self.project(self.feature_dropout(self.standardize(videos.features)))
        offsets = []
        for block in self.encoder:
            frames, moved = block(frames)
            offsets.append(moved)
        summary = self.join_video(self.dropout(self.video(frames.mean(1))))
        return Encoded(frames, summary, self.attention.key(frames) if self.attention else None, offsets)

    def logits(self, encoded: Encoded, prefixes: Prefixes) -> Tensor:
        return self._decode(encoded, prefixes)[0]

    def teacher_forced(
        self, encoded: Encoded, captions: CaptionBatch, video_index: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """Logits (steps, vocabulary) and attention (steps, rows), caption after caption."""
        prefixes = self.prefixes(captions, video_index)
        logits, attention = self._decode(encoded, prefixes)
        return logits[prefixes.of_step], None if attention is None else attention[prefixes.of_step]

    def _decode(self, encoded: Encoded, prefixes: Prefixes) -> tuple[Tensor, Tensor | None]:
        """All prefixes in one pass: logits (prefixes, vocabulary) and attention (prefixes, rows)."""
        states = self._embed(encoded, prefixes.video, prefixes.word, prefixes.length)
        # Eq. 8's window, as indices into the states after one row of zeros, which pads every caption.
        window = prefixes.windows(self.settings.kernel).flatten() + 1
        for block in self.decoder:
            inputs = F.pad(self.dropout(states), (0, 0, 1, 0)).index_select(0, window)
            states = states + F.glu(block(inputs.view(len(states), -1)))
        return self._predict(encoded, prefixes.video, states)

    def start(self, encoded: Encoded) -> State:
        videos, width = encoded.summary.shape
        zeros = encoded.summary.new_zeros(videos, self.settings.kernel - 1, width)
        return State(encoded, torch.arange(videos, device=zeros.device), 0, [zeros] * len(self.decoder))

    def step(self, state: State, words: Tensor) -> tuple[Tensor, State]:
        states = self._embed(state.encoded, state.video, words, torch.full_like(words, state.position))
        recent = []
        for block, earlier in zip(self.decoder, state.recent, strict=True):
            window = torch.cat([earlier, self.dropout(states)[:, None]], 1)
            recent.append(window[:, 1:])
            states = states + F.glu(block(window.flatten(1)))
        logits, _ = self._predict(state.encoded, state.video, states)
        return logits, replace(state, position=state.position + 1, recent=recent)

    @torch.no_grad()
    def trace(self, video: VideoBatch, words: Sequence[int]) -> FrameTrace:
        encoded, device = self.encode(video), video.features.device
        first = torch.zeros(1, dtype=torch.long, device=device)
        captions = CaptionBatch.of([words], device=device, tokens=self.sizes.tokens)
        _, attention = self.teacher_forced(encoded, captions, first)
        return FrameTrace(
            None if attention is None else attention[:-1].cpu().numpy(),
            torch.cat(encoded.offsets).cpu().numpy() if encoded.offsets else None,
        )

    def _embed(self, encoded: Encoded, video: Tensor, words: Tensor, position: Tensor) -> Tensor:
        # Positions past the longest training caption were never learned, so they share the last one.
        embedded = self.words(words) + self.positions(position.clamp(max=self.sizes.longest_caption))
        return self.join_word(self.dropout(embedded)) + encoded.summary.index_select(0, video)

    def _predict(self, encoded: Encoded, video: Tensor, states: Tensor) -> tuple[Tensor, Tensor | None]:
        weights = None
        if self.attention and self.attended:
            attended, weights = self.attention(states, video, encoded.keys, encoded.frames)
            states = states + self.attended(attended)
        return self.output(self.dropout(states)), weights
