"""Self-critical training (Rennie et al., CVPR 2017), for any captioner."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...parsing.tokenizers import Tokenizer
from ...parsing.tokens import spaced, words
from ..batches import VideoBatch
from ..interface import Captioner, PrefixCaptioner
from ..metrics.cider import Cider
from ..metrics.ngrams import ReferenceGrams
from ..prefixes import Prefixes
from ..search import mask_tokens
from ..transfers import send, steps_between_reads
from .objective import Objective

_END = "<end>"  # no word can be spelled so


@dataclass(frozen=True)
class Written:
    """Captions that a model wrote. One that reached the limit has no end token."""

    tokens: list[list[int]]
    log_probabilities: Tensor  # (captions,)


def write(model: Captioner[Any, Any], videos: VideoBatch, video_index: Tensor, *, sample: bool) -> Written:
    """A caption of each video in `video_index`, from the tokens that the search may use.

    A caption must be scored by the very distribution that it was drawn from. Most samples are worse than
    the greedy caption, so any mismatch lets their log-probabilities be pushed down without limit. So the
    dropout that is drawn is the encoder's alone, which sampling and scoring share.
    """
    encoded, was_training, special = model.encode(videos), model.training, model.sizes.tokens
    # cuDNN's recurrent layers, which a user's model may have, give no gradient in eval mode.
    had_cudnn, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        model.eval()
        if not (isinstance(model, PrefixCaptioner) and torch.is_grad_enabled()):
            return _step_through(model, encoded, video_index, sample)
        with _no_gradient():
            tokens = _step_through(model, encoded, video_index, sample).tokens
        prefixes = Prefixes.of(tokens, video_index.tolist(), special.start, video_index.device)
        logits = model.logits(encoded, prefixes)
        first, later = logits.split([prefixes.counts[0], len(logits) - prefixes.counts[0]])
        allowed = torch.cat(
            [mask_tokens(first, special, may_end=False), mask_tokens(later, special, may_end=True)]
        )
        return Written(tokens, prefixes.log_probabilities(allowed))
    finally:
        model.train(was_training)
        torch.backends.cudnn.enabled = had_cudnn


@contextmanager
def _no_gradient() -> Iterator[None]:
    with torch.no_grad():
        yield
    # In some versions of torch, the weights that autocast has kept would pass no gradient later either.
    torch.clear_autocast_cache()


def _step_through(model: Captioner[Any, Any], encoded: object, video_index: Tensor, sample: bool) -> Written:
    count, device, special = len(video_index), video_index.device, model.sizes.tokens
    state = model.start(encoded).select(video_index)
    live, words = torch.arange(count, device=device), torch.full_like(video_index, special.start)
    totals, most_steps = torch.zeros(count, device=device), model.sizes.longest_caption + 1
    tokens = torch.full((most_steps, count), -1, device=device)  # and -1 after a caption's end
    going = torch.ones(count, dtype=torch.bool, device=device)
    for length in range(most_steps):
        logits, state = model.step(state, words)
        scores = mask_tokens(logits, special, may_end=length > 0).float().log_softmax(1)
        words = _draw(scores.detach()) if sample else scores.argmax(1)
        totals = totals.index_add(0, live, torch.where(going, scores.gather(1, words[:, None])[:, 0], 0))
        tokens[length, live] = torch.where(going, words, -1)
        going = going & (words != special.end)
        if (length + 1) % steps_between_reads(device) == 0:  # until then, ended captions are stepped in vain
            (kept,) = going.nonzero(as_tuple=True)
            if not len(kept):
                break
            state, live, words, going = state.select(kept), live[kept], words[kept], going[kept]
    return Written([[each for each in caption if each >= 0] for caption in tokens.T.tolist()], totals)


def _draw(log_probabilities: Tensor) -> Tensor:
    # NaN must reach the trainer as a loss, which it reports, and not stop the draw.
    # `multinomial` would draw a random number for every word of the vocabulary.
    sums = log_probabilities.softmax(1).nan_to_num_(1.0).cumsum(1)
    wanted = (1 - torch.rand(len(sums), 1, device=sums.device)) * sums[
        :, -1:
    ]  # above 0, so a barred word is never reached
    return torch.searchsorted(sums, wanted)[:, 0]


class SelfCritical:
    """The reward is CIDEr-D against `references`, the training captions by video id.

    They keep their rare words, which a vocabulary would make all alike. The end counts as a word, or
    captions would learn to stop in the middle of a phrase.
    """

    def __init__(
        self, references: Mapping[str, Sequence[str]], tokenizer: Tokenizer, by_character: bool = False
    ) -> None:
        self._words: Callable[[str], list[str]] = (
            (lambda text: words(spaced(text))) if by_character else words
        )
        self._tokenizer, self._numbers = tokenizer, {video_id: at for at, video_id in enumerate(references)}
        self._grams = ReferenceGrams(
            [[[*self._words(text), _END] for text in texts] for texts in references.values()]
        )
        self._cider = Cider(self._grams)

    def rewards(self, ids: Sequence[str], captions: Sequence[Sequence[int]]) -> list[float]:
        """Of each caption, against the references of the video in the same place of `ids`."""
        end, decode = self._tokenizer.special.end, self._tokenizer.decode
        spelled = [
            [*self._words(decode(each[:-1])), _END] if each[-1] == end else self._words(decode(each))
            for each in captions
        ]
        return self._cider(self._grams.overlap(spelled, [self._numbers[each] for each in ids])).tolist()

    def __call__(
        self, model: Captioner[Any, Any], ids: Sequence[str], videos: VideoBatch, video_index: Tensor
    ) -> Objective:
        """Eq. 8: a sample's log-probability, weighted by its reward less the greedy caption's."""
        with _no_gradient():
            every = torch.arange(len(ids), device=video_index.device)
            greedy = write(model.eval(), videos, every, sample=False).tokens
        samples = write(model.train(), videos, video_index, sample=True)
        owners: list[int] = video_index.tolist()
        both = self.rewards([ids[each] for each in (*range(len(ids)), *owners)], greedy + samples.tokens)
        rewards, baselines = both[len(ids) :], [both[owner] for owner in owners]

        scores, steps = samples.log_probabilities, sum(map(len, samples.tokens))
        advantages = send(rewards, scores.device) - send(baselines, scores.device)
        figures = {"sampled_reward": sum(rewards), "greedy_reward": sum(baselines)}
        return Objective(-(advantages * scores).sum() / steps, -scores.detach().sum(), steps, figures)
