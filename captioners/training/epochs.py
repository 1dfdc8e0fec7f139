"""The record of each epoch, which of them is best, and when to stop. No torch here."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..settings import TrainSettings


@dataclass(frozen=True)
class Epoch:
    number: int  # from 1
    train_loss: float  # nats a step
    captions_per_second: float
    val_loss: float | None  # None without validation videos
    val_cider: float | None  # None with under two, for which CIDEr is always 0
    figures: dict[str, float]  # the model's own


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    """By validation CIDEr, and among equals by validation loss. While there is no CIDEr, the last.

    The loss alone would choose badly: on a video or two, new words make it least in an untrained model.
    """
    scored = [epoch for epoch in history if epoch.val_cider]
    return max(
        scored, key=lambda epoch: (epoch.val_cider or 0.0, -(epoch.val_loss or 0.0)), default=history[-1]
    )


def is_done(history: Sequence[Epoch], settings: TrainSettings) -> bool:
    """CIDEr is noisy on few videos, so a falling validation loss also renews the patience."""
    if not history:
        return False
    lowest = min(history, key=lambda epoch: epoch.val_loss or 0.0)
    waited = len(history) - max(best_epoch(history).number, lowest.number)
    return len(history) >= settings.epochs or 0 < settings.patience <= waited
