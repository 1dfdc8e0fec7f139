"""Epochs of training and validation for any captioner, with a state that can be saved between them."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...artifacts.errors import VidcapError
from ..batches import CaptionBatch, VideoBatch
from ..interface import Captioner
from ..loader import VideoLoader
from ..settings import TrainSettings
from .epochs import Epoch, best_epoch
from .examples import Examples
from .self_critical import Objective, SelfCritical


class DivergedError(VidcapError):
    """The loss or its gradient is no longer a number."""


class Trainer:
    """`cider(model)` scores a model's captions of the validation videos.

    With `self_critical`, each training caption only stands for one sampled caption of its video.
    """

    def __init__(
        self,
        model: Captioner[Any, Any],
        settings: TrainSettings,
        loader: VideoLoader,
        train: Examples,
        val: Examples,
        cider: Callable[[Captioner[Any, Any]], float],
        *,
        bfloat16: bool = False,
        self_critical: SelfCritical | None = None,
    ) -> None:
        self._settings, self._loader, self._train, self._val = settings, loader, train, val
        self._cider, self._bfloat16, self._self_critical = cider, bfloat16, self_critical
        self._model = model.to(loader.device)
        self._averaged = copy.deepcopy(self._model).requires_grad_(False).eval()
        self._optimizer = torch.optim.Adam(model.parameter_groups(settings.learning_rate), fused=True)
        self.captions_per_epoch = len(train)
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}

    def run_epoch(self, advance: Callable[[int], None] = lambda captions: None) -> Epoch:
        """Train on every caption once, then validate."""
        number, start = len(self.history) + 1, time.perf_counter()
        train_loss, figures = self._learn(number, advance)
        rate = len(self._train) / (time.perf_counter() - start)
        val_loss, val_cider = None, None
        if len(self._val):
            val_loss, further = self._validate()
            figures |= further
            if not math.isfinite(val_loss):
                raise self._diverged(f"the validation loss is {val_loss} after epoch {number}")
            val_cider = self._cider(self._averaged) if len(self._val.ids) > 1 else None
        self.history.append(Epoch(number, train_loss, rate, val_loss, val_cider, figures))
        if best_epoch(self.history).number == number:
            self.best_weights = {
                name: each.cpu().clone() for name, each in self._averaged.state_dict().items()
            }
        return self.history[-1]

    def _learn(self, number: int, advance: Callable[[int], None]) -> tuple[float, dict[str, float]]:
        settings, device = self._settings, self._loader.device
        # An epoch's randomness follows from the seed and its number alone, so a run resumes exactly.
        random = np.random.default_rng([settings.seed, number])
        torch.manual_seed(int(random.integers(2**63)))
        batches = self._train.shuffled(settings.batch_size, settings.captions_per_video, random)
        total, total_steps, sums = 0.0, 0, defaultdict[str, float](float)
        self._model.train()
        for index, chosen in enumerate(batches, 1):
            ids, captions, video_index = self._train.take(chosen, device)
            videos = self._loader.batch(ids)
            with torch.autocast(device.type, torch.bfloat16, enabled=self._bfloat16):
                if self._self_critical:
                    objective = self._self_critical(self._model, ids, videos, video_index)
                else:
                    objective = self._cross_entropy(videos, captions, video_index)
            self._optimizer.zero_grad()
            objective.value.backward()
            for name, value in (("loss", objective.value.item()), ("gradient", self._clip())):
                if not math.isfinite(value):
                    raise self._diverged(f"the {name} is {value} in batch {index} of epoch {number}")
            self._optimizer.step()
            self._average((number - 1) * len(batches) + index, len(batches))
            total, total_steps = total + objective.nats, total_steps + objective.steps
            for name, value in objective.figures.items():
                sums[name] += value
            advance(len(chosen))
        return total / total_steps, {name: value / len(self._train) for name, value in sums.items()}

    def _cross_entropy(self, videos: VideoBatch, captions: CaptionBatch, video_index: Tensor) -> Objective:
        loss = self._model.loss(self._model.encode(videos), captions, video_index)
        summed, steps = loss.captions.sum(), _steps(captions)
        return Objective(summed / steps + loss.auxiliary, summed.item(), steps, {})

    def _clip(self) -> float:
        """Clip the gradient, and return the norm that it had."""
        settings, parameters = self._settings, list(self._model.parameters())
        norm = nn.utils.get_total_norm([each.grad for each in parameters if each.grad is not None])
        if settings.clipping == "value":
            nn.utils.clip_grad_value_(parameters, settings.clip_at)
        elif settings.clipping == "norm" and norm > settings.clip_at:
            nn.utils.clip_grads_with_norm_(parameters, settings.clip_at, norm)
        return norm.item()

    @torch.no_grad()
    def _average(self, updates: int, updates_per_epoch: int) -> None:
        # The span starts short, so that the mean soon forgets the random initial weights.
        span = max(1.0, min(self._settings.average_epochs * updates_per_epoch, updates / 4))
        for mean, current in zip(self._averaged.parameters(), self._model.parameters(), strict=True):
            mean.lerp_(current, 1 / span)
        for mean, current in zip(self._averaged.buffers(), self._model.buffers(), strict=True):
            mean.copy_(current)

    @torch.no_grad()
    def _validate(self) -> tuple[float, dict[str, float]]:
        model, device, total = self._averaged, self._loader.device, 0.0
        for chosen in self._val.in_order(self._settings.batch_size):
            ids, captions, video_index = self._val.take(chosen, device)
            total += (
                model.loss(model.encode(self._loader.batch(ids)), captions, video_index).captions.sum().item()
            )
        everything = CaptionBatch.of(self._val.sentences, self._val.transitions, device)
        return total / _steps(everything), model.validation_figures(everything)

    def _diverged(self, what: str) -> DivergedError:
        cures = [f"a learning_rate under {self._settings.learning_rate:g}"]
        if self._bfloat16:
            cures.append('precision = "fp32"')
        if not self._settings.standardize:
            cures.append("standardize = true")
        return DivergedError(f"training diverged: {what}. In [train], try {' or '.join(cures)}.")

    def state(self) -> dict[str, Tensor]:
        """A copy of all that `restore` needs, but for `history`."""
        parts = {
            "model": self._model.state_dict(),
            "averaged": self._averaged.state_dict(),
            "best": self.best_weights,
            **{f"adam{index}": moments for index, moments in self._optimizer.state_dict()["state"].items()},
        }
        return {
            f"{part}/{name}": tensor.to("cpu", copy=True)
            for part, tensors in parts.items()
            for name, tensor in tensors.items()
        }

    def restore(self, state: Mapping[str, Tensor], history: Sequence[Epoch]) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in state.items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = tensor
        self._model.load_state_dict(parts.pop("model"))
        self._averaged.load_state_dict(parts.pop("averaged"))
        self.best_weights, self.history = parts.pop("best"), list(history)
        moments = {int(part.removeprefix("adam")): tensors for part, tensors in parts.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})


def _steps(captions: CaptionBatch) -> int:
    return sum(len(each) + 1 for each in captions.sentences)
