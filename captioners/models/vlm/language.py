"""The frozen language model, which reads a video's frames and the prompt once for all its captions.

A row of the batch is one video: its context, then the tokens of all its captions side by side. A mask lets
each token see the context and its own caption's earlier tokens, and its position counts only those. So the
result is that of each caption alone. Training and search pack rows in the same way.
"""

import copy
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import DynamicCache, LlamaModel

from ....artifacts.errors import require
from ....artifacts.pretrained import load_part, smolvlm_config
from ....parsing.pretrained_tokenizer import PretrainedTokenizer
from ...batches import VideoBatch
from ...interface import PrefixCaptioner
from ...prefixes import Prefixes
from ...settings import Sizes
from ...transfers import send

_CONTEXT_TOKENS_AT_ONCE = 2500  # in a search; the smallest model keeps 46 kB for each


@dataclass(frozen=True)
class Hypotheses:
    cache: Any  # the keys and values of every token read so far, with a row for each video
    row: Tensor  # (hypotheses,)
    sees: Tensor  # (hypotheses, tokens in a row): true for the context and for its own

    def select(self, indices: Tensor) -> Self:
        return type(self)(self.cache, self.row[indices], self.sees[indices])


class LanguageModel(PrefixCaptioner[Tensor, Hypotheses]):
    def __init__(self, prompt: str, sizes: Sizes, tokenizer: PretrainedTokenizer) -> None:
        super().__init__(sizes)
        folder, text = tokenizer.folder, smolvlm_config(tokenizer.folder).text_config
        context = _context(tokenizer, prompt, sizes.rows, sizes.feature_width // text.hidden_size)
        require(
            len(context) + sizes.longest_caption <= text.max_position_embeddings,
            f"the prompt is too long, or the frames too many: its {len(tokenizer.spell(prompt)):,} tokens, "
            f"{sizes.rows:,} frames and a caption come to {len(context) + sizes.longest_caption:,} tokens, "
            f"and the model's limit is {text.max_position_embeddings:,}.",
        )
        # The context's last token is read in place of the start token, so that it gives the first logits.
        *self._context, self._start = context
        self._places_of_frames = [at for at, id_ in enumerate(context) if id_ == tokenizer.marks["<image>"]]
        self.videos_at_once = max(1, _CONTEXT_TOKENS_AT_ONCE // len(context))
        self.body: Any = load_part(folder, "model.text_model.", lambda: LlamaModel(text))
        self.body.rotary_emb = type(self.body.rotary_emb)(text)  # whose frequencies are in no file
        self.head = load_part(folder, "lm_head.", lambda: nn.Linear(text.hidden_size, text.vocab_size, False))

    def encode(self, videos: VideoBatch) -> Tensor:
        """The context's embeddings, (videos, tokens, width)."""
        frames = self.standardize(videos.features).view(len(videos.features), len(self._places_of_frames), -1)
        context = self.body.embed_tokens(send(self._context, frames.device))
        context = context.repeat(len(frames), 1, 1)
        context[:, send(self._places_of_frames, frames.device)] = frames.to(context.dtype)
        return context

    def logits(self, encoded: Tensor, prefixes: Prefixes) -> Tensor:
        (videos, before, _), row, device = encoded.shape, prefixes.video, encoded.device
        place = _places(row)
        words = self._in_rows(prefixes.word, row, place, videos)
        column, length = before + place, before + words.shape[1]
        positions = torch.arange(length, device=device).repeat(videos, 1)
        positions[row, column] = before + prefixes.length
        sees = torch.ones(videos, length, length, dtype=torch.bool, device=device).tril_()
        sees[:, :, before:] = False
        earlier = prefixes.windows(len(prefixes.counts))  # itself last, and -1 before the start
        sees[row[:, None], column[:, None], torch.where(earlier < 0, 0, column[earlier])] = True
        return self.head(self._read(torch.cat([encoded, words], 1), sees, positions, None)[row, column])

    def start(self, encoded: Tensor) -> Hypotheses:
        (videos, length, _), device, cache = encoded.shape, encoded.device, DynamicCache()
        self.body(inputs_embeds=encoded, cache=cache, use_cache=True)
        sees = torch.ones(videos, length, dtype=torch.bool, device=device)
        return Hypotheses(cache, torch.arange(videos, device=device), sees)

    def step(self, state: Hypotheses, words: Tensor) -> tuple[Tensor, Hypotheses]:
        live, row = state.row.unique(return_inverse=True)
        cache = copy.copy(state.cache)  # so that the earlier state stays as it was; no tensor is copied
        cache.layers = [copy.copy(layer) for layer in cache.layers]
        if len(live) < len(cache.layers[0].keys):
            cache.batch_select_indices(live)
        place = _places(row)
        embedded = self._in_rows(words, row, place, len(live))
        own = torch.cat([state.sees, nn.functional.one_hot(place).bool()], 1)
        sees = own.new_ones(*embedded.shape[:2], own.shape[1]).index_put((row, place), own)
        positions = row.new_zeros(embedded.shape[:2]).index_put((row, place), state.sees.sum(1))
        return self.head(self._read(embedded, sees, positions, cache)[row, place]), Hypotheses(
            cache, row, own
        )

    def _in_rows(self, words: Tensor, row: Tensor, place: Tensor, rows: int) -> Tensor:
        """The words' embeddings, (rows, most places, width). No token sees the padding."""
        words = words.masked_fill(words == self.sizes.tokens.start, self._start)
        return self.body.embed_tokens(
            words.new_zeros(rows, int(place.max()) + 1).index_put((row, place), words)
        )

    def _read(self, embedded: Tensor, sees: Tensor, positions: Tensor, cache: Any) -> Tensor:
        return self.body(
            inputs_embeds=embedded,
            attention_mask=sees[:, None],
            position_ids=positions,
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state


def _context(tokenizer: PretrainedTokenizer, prompt: str, frames: int, tokens_a_frame: int) -> list[int]:
    """SmolVLM2's chat template, for a user who shows pictures and then asks."""
    marks, spell = tokenizer.marks, tokenizer.spell
    edge = marks["<fake_token_around_image>"]
    frame = [edge, marks["<global-img>"], *[marks["<image>"]] * tokens_a_frame, edge]
    asked = [marks["<|im_start|>"], *spell("User:"), *frame * frames, *spell(prompt)]
    return [*asked, marks["<end_of_utterance>"], *spell("\nAssistant:")]


def _places(row: Tensor) -> Tensor:
    """For each item, how many earlier ones share its row."""
    ordered, order = row.sort(stable=True)
    return (torch.arange(len(row), device=row.device) - torch.searchsorted(ordered, ordered))[order.argsort()]
