"""AdamW over a model's trainable weights, with clipping, warm-up and decay."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ...artifacts.errors import require
from ..interface import Captioner
from ..settings import TrainSettings


class Optimizer:
    """The rate follows from the number of the update alone, so a run resumes exactly."""

    def __init__(self, model: Captioner[Any, Any], settings: TrainSettings) -> None:
        self._settings, groups = settings, []
        for group in model.parameter_groups(settings.learning_rate):
            trainable = [each for each in group["params"] if each.requires_grad]
            # Without weight decay none are set apart, since checkpoints know the weights by their order.
            spared = [each for each in trainable if settings.weight_decay and each.ndim < 2]
            decayed = [each for each in trainable if not settings.weight_decay or each.ndim >= 2]
            groups += [group | {"params": decayed}, group | {"params": spared, "weight_decay": 0.0}]
        self._weights = [each for group in groups for each in group["params"]]
        require(bool(self._weights), "the model has no trainable weights.")
        self.adam = torch.optim.AdamW(
            groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        self._full_rates = [group["lr"] for group in self.adam.param_groups]

    def clip(self) -> Tensor:
        """Clip the gradient, and return the norm that it had."""
        settings = self._settings
        norm = nn.utils.get_total_norm([each.grad for each in self._weights if each.grad is not None])
        if norm.device.type == "cpu" and norm <= settings.clip_at:  # and so is every element
            return norm
        if settings.clipping == "value":
            nn.utils.clip_grad_value_(self._weights, settings.clip_at)
        elif settings.clipping == "norm":
            nn.utils.clip_grads_with_norm_(self._weights, settings.clip_at, norm)
        return norm

    def step(self, update: int, all_updates: int) -> None:
        """`update` counts from 1, through all epochs."""
        warmup = self._settings.warmup_steps
        if update <= warmup:
            share = update / warmup
        else:
            done = (update - 1 - warmup) / max(1, all_updates - warmup)
            share = {"none": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}[
                self._settings.decay
            ]
        for group, rate in zip(self.adam.param_groups, self._full_rates, strict=True):
            group["lr"] = rate * share
        self.adam.step()
