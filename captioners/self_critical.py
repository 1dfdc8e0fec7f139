"""Self-critical training (Rennie et al., CVPR 2017), for any captioner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..parsing.vocabulary import END, PAD, START, UNKNOWN, Vocabulary
from .batches import VideoBatch
from .interface import Captioner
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

    The gradient runs through the very steps that chose the words. Scoring them afterwards with `loss`
    would be quicker, but would draw other dropout, and a model such as TSA-ED would need its own arcs.
    """
    count, device = len(video_index), video_index.device
    state = model.start(model.encode(videos)).select(video_index)
    live, words = torch.arange(count, device=device), torch.full_like(video_index, START)
    tokens: list[list[int]] = [[] for _ in range(count)]
    totals = torch.zeros(count, device=device)
    for length in range(model.sizes.longest_caption + 1):
        logits, state = model.step(state, words)
        barred = words.new_tensor([PAD, START, UNKNOWN] if length else [PAD, START, UNKNOWN, END])
        scores = logits.index_fill(1, barred, -math.inf).log_softmax(1)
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
    return log_probabilities.exp().nan_to_num(1.0).multinomial(1)[:, 0]


class SelfCritical:
    def __init__(self, reward: CiderReward, vocabulary: Vocabulary) -> None:
        self._reward, self._vocabulary = reward, vocabulary

    def __call__(
        self, model: Captioner[Any, Any], ids: Sequence[str], videos: VideoBatch, video_index: Tensor
    ) -> Objective:
        """Eq. 8: a sample's log-probability, weighted by its reward less the greedy caption's."""
        with torch.no_grad():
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
