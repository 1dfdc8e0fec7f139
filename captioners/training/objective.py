"""What a step minimises, and how that follows from the references."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ...artifacts.errors import InputError
from ..batches import CaptionBatch, Loss, VideoBatch
from ..interface import Captioner
from ..settings import TrainSettings


@dataclass(frozen=True)
class Objective:
    """What one batch gives the trainer."""

    value: Tensor  # to minimise
    nats: Tensor  # minus the log-probability of the batch's captions
    steps: int  # in those captions
    figures: dict[str, float]  # sums over the captions


def cross_entropy(
    model: Captioner[Any, Any],
    settings: TrainSettings,
    videos: VideoBatch,
    captions: CaptionBatch,
    video_index: Tensor,
) -> Objective:
    """With `consistency` it is the mean of two passes, which must also agree (R-Drop; Liang et al., 2021)."""
    first, steps = model.loss(model.encode(videos), captions, video_index), count_steps(captions)
    value, nats = _one_pass(first, settings.label_smoothing, steps)
    if settings.consistency:
        second = model.loss(model.encode(videos), captions, video_index)
        its_value, its_nats = _one_pass(second, settings.label_smoothing, steps)
        value = (value + its_value) / 2 + settings.consistency * _disagreement(first, second) / steps
        nats = (nats + its_nats) / 2
    return Objective(value, nats, steps, {})


def count_steps(captions: CaptionBatch) -> int:
    return sum(len(each) + 1 for each in captions.sentences)


def _one_pass(loss: Loss, smoothing: float, steps: int) -> tuple[Tensor, Tensor]:
    """Its objective, and its unsmoothed nats."""
    nats = smoothed = loss.captions.sum()
    if smoothing:  # towards the loss if every token were an equal share of the targets
        logits = _logits(loss, "label_smoothing")
        smoothed = nats.lerp(_sum_over_steps(loss, logits.logsumexp(1) - logits.mean(1)), smoothing)
    return smoothed / steps + loss.auxiliary, nats.detach()


def _disagreement(first: Loss, second: Loss) -> Tensor:
    """The mean of the Kullback-Leibler divergences in the two directions, summed over the steps."""
    one, other = (_logits(each, "consistency").log_softmax(1) for each in (first, second))
    return _sum_over_steps(first, ((one.exp() - other.exp()) * (one - other)).sum(1)) / 2


def _logits(loss: Loss, setting: str) -> Tensor:
    if loss.logits is None:
        raise InputError(f"{setting} needs a model whose `Loss` holds its `logits`.")
    return loss.logits.float()


def _sum_over_steps(loss: Loss, by_row: Tensor) -> Tensor:
    return by_row.sum() if loss.row_of_step is None else by_row.index_select(0, loss.row_of_step).sum()
