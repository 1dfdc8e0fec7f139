"""The record of each epoch, which of them is best, and when to stop. No torch here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..settings import TrainSettings

_WIDEST_MARGIN = 0.3


@dataclass(frozen=True)
class Epoch:
    number: int  # from 1
    train_loss: float  # nats a step
    captions_per_second: float
    val_loss: float | None  # None without validation videos
    val_cider: float | None  # None with under two, for which CIDEr is always 0
    figures: dict[str, float]  # the model's own
    cider_margin: float = 0.0  # a CIDEr that is lower by less than this share counts as equal


def cider_margin(settings: TrainSettings, validation_videos: int) -> float:
    return min(_WIDEST_MARGIN, settings.cider_noise / math.sqrt(max(1, validation_videos)))


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    """By validation CIDEr, and among equals by validation loss. While there is no CIDEr, the last.

    The loss alone would choose badly: on a video or two, new words make it least in an untrained model.
    An epoch that was once passed over is never chosen later, since its weights are gone.
    """
    best, highest = history[-1], 0.0
    for epoch in history:
        if cider := epoch.val_cider:
            is_first, highest, share = not highest, max(highest, cider), 1 - epoch.cider_margin
            clearly_higher = share * cider > (best.val_cider or 0.0)
            lower_loss = (epoch.val_loss or 0.0) < (best.val_loss or 0.0)
            if is_first or clearly_higher or (lower_loss and cider >= share * highest):
                best = epoch
    return best


def is_done(history: Sequence[Epoch], settings: TrainSettings) -> bool:
    """CIDEr is noisy on few videos, so a falling validation loss also renews the patience."""
    if not history:
        return False
    lowest = min(history, key=lambda epoch: epoch.val_loss or 0.0)
    waited = len(history) - max(best_epoch(history).number, lowest.number)
    return len(history) >= settings.epochs or 0 < settings.patience <= waited
