"""Self-critical training (Rennie et al., CVPR 2017), for any captioner."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...parsing.vocabulary import END, PAD, START, UNKNOWN, Vocabulary
from ..batches import VideoBatch
from ..interface import Captioner, PrefixCaptioner
from ..prefixes import Prefixes
from .rewards import CiderReward


@dataclass(frozen=True)
class Written:
    """Captions that a model wrote. One that reached the limit has no END."""

    tokens: list[list[int]]
    log_probabilities: Tensor  # (captions,)


@dataclass(frozen=True)
class Objective:
    """What one batch gives the trainer."""

    value: Tensor  # to minimise
    nats: float  # minus the log-probability of the batch's captions
    steps: int  # in those captions
    figures: dict[str, float]  # sums over the captions


def write(model: Captioner[Any, Any], videos: VideoBatch, video_index: Tensor, *, sample: bool) -> Written:
    """A caption of each video in `video_index`, from the tokens that the search may use.

    A caption must be scored by the very distribution that it was drawn from. Most samples are worse than
    the greedy caption, so any mismatch lets their log-probabilities be pushed down without limit. So the
    dropout that is drawn is the encoder's alone, which sampling and scoring share.
    """
    encoded, was_training = model.encode(videos), model.training
    try:
        model.eval()
        if not (isinstance(model, PrefixCaptioner) and torch.is_grad_enabled()):
            return _step_through(model, encoded, video_index, sample)
        with _no_gradient():
            tokens = _step_through(model, encoded, video_index, sample).tokens
        prefixes = Prefixes.of(tokens, video_index)
        logits = model.logits(encoded, prefixes)
        first, later = logits.split([prefixes.counts[0], len(logits) - prefixes.counts[0]])
        allowed = torch.cat([_allowed(first, may_end=False), _allowed(later, may_end=True)])
        return Written(tokens, prefixes.log_probabilities(allowed))
    finally:
        model.train(was_training)


@contextmanager
def _no_gradient() -> Iterator[None]:
    with torch.no_grad():
        yield
    # In some versions of torch, the weights that autocast has kept would pass no gradient later either.
    torch.clear_autocast_cache()


def _allowed(logits: Tensor, *, may_end: bool) -> Tensor:
    barred = [PAD, START, UNKNOWN] if may_end else [PAD, START, UNKNOWN, END]
    return logits.index_fill(1, torch.tensor(barred, device=logits.device), -math.inf)


def _step_through(model: Captioner[Any, Any], encoded: object, video_index: Tensor, sample: bool) -> Written:
    count, device = len(video_index), video_index.device
    state = model.start(encoded).select(video_index)
    live, words = torch.arange(count, device=device), torch.full_like(video_index, START)
    tokens: list[list[int]] = [[] for _ in range(count)]
    totals = torch.zeros(count, device=device)
    for length in range(model.sizes.longest_caption + 1):
        logits, state = model.step(state, words)
        scores = _allowed(logits, may_end=length > 0).float().log_softmax(1)
        words = _draw(scores.detach()) if sample else scores.argmax(1)
        totals = totals.index_add(0, live, scores.gather(1, words[:, None])[:, 0])
        for caption, word in zip(live.tolist(), words.tolist(), strict=True):
            tokens[caption].append(word)
        (going,) = (words != END).nonzero(as_tuple=True)
        if not len(going):
            break
        state, live, words = state.select(going), live[going], words[going]
    return Written(tokens, totals)


def _draw(log_probabilities: Tensor) -> Tensor:
    # NaN must reach the trainer as a loss, which it reports, and not stop the draw.
    # `multinomial` would draw a random number for every word of the vocabulary.
    sums = log_probabilities.softmax(1).nan_to_num_(1.0).cpu().cumsum(1)
    wanted = (1 - torch.rand(len(sums), 1)) * sums[:, -1:]  # above 0, so a barred word is never reached
    return torch.searchsorted(sums, wanted)[:, 0].to(log_probabilities.device)


class SelfCritical:
    def __init__(self, reward: CiderReward, vocabulary: Vocabulary) -> None:
        self._reward, self._vocabulary = reward, vocabulary

    def __call__(
        self, model: Captioner[Any, Any], ids: Sequence[str], videos: VideoBatch, video_index: Tensor
    ) -> Objective:
        """Eq. 8: a sample's log-probability, weighted by its reward less the greedy caption's."""
        with _no_gradient():
            every = torch.arange(len(ids), device=video_index.device)
            greedy = write(model.eval(), videos, every, sample=False).tokens
        samples = write(model.train(), videos, video_index, sample=True)

        owners = video_index.tolist()
        rewards, baselines = [0.0] * len(owners), [0.0] * len(owners)
        for video, video_id in enumerate(ids):
            own = [index for index, owner in enumerate(owners) if owner == video]
            captions = [greedy[video], *(samples.tokens[index] for index in own)]
            baseline, *scores = self._reward(video_id, list(map(self._spell, captions)))
            for index, score in zip(own, scores, strict=True):
                rewards[index], baselines[index] = score, baseline

        scores, steps = samples.log_probabilities, sum(map(len, samples.tokens))
        advantages = scores.new_tensor(rewards) - scores.new_tensor(baselines)
        figures = {"sampled_reward": sum(rewards), "greedy_reward": sum(baselines)}
        return Objective(-(advantages * scores).sum() / steps, -scores.sum().item(), steps, figures)

    def _spell(self, tokens: list[int]) -> tuple[list[str], bool]:
        ended = tokens[-1] == END
        return self._vocabulary.decode(tokens[:-1] if ended else tokens), ended
