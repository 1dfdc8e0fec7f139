"""Epochs of training and validation for any captioner, with a state that can be saved between them."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...artifacts.errors import VidcapError
from ..batches import CaptionBatch
from ..frozen import frozen_weights
from ..interface import Captioner
from ..layers.padding import few_shapes
from ..loader import VideoLoader
from ..settings import TrainSettings
from ..transfers import steps_between_reads
from .epochs import Epoch, best_epoch, cider_margin
from .examples import Examples
from .objective import count_steps, cross_entropy
from .optimizer import Optimizer
from .self_critical import SelfCritical


class DivergedError(VidcapError):
    """The loss or its gradient is no longer a number."""


class Trainer:
    """`cider(model)` scores a model's captions of the validation videos.

    With `self_critical`, each training caption only stands for one sampled caption of its video.
    `left_out` names the frozen weights that are never saved.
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
        left_out: Collection[str] = (),
    ) -> None:
        self._settings, self._loader, self._train, self._val = settings, loader, train, val
        self._cider, self._bfloat16, self._self_critical = cider, bfloat16, self_critical
        self._model, self._tokens, self._left_out = model.to(loader.device), model.sizes.tokens, left_out
        shared = {id(each): each for each in frozen_weights(model).values()}
        # `to` puts a copied RNN's weights back into the one block that cuDNN wants.
        self._averaged = copy.deepcopy(model, shared).to(loader.device).requires_grad_(False).eval()
        self._optimizer = Optimizer(model, settings)
        most = settings.captions_per_video if settings.videos_per_batch else len(train)
        self.captions_per_epoch = int(np.bincount(train.video).clip(max=most).sum())
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}

    def run_epoch(self, advance: Callable[[int], None] = lambda captions: None) -> Epoch:
        """Train for an epoch, then validate."""
        number, start = len(self.history) + 1, time.perf_counter()
        with few_shapes(self._model, self._bfloat16 and self._loader.device.type == "cpu"):
            train_loss, figures = self._learn(number, advance)
        rate = self.captions_per_epoch / (time.perf_counter() - start)
        val_loss, val_cider = None, None
        if len(self._val):
            val_loss, further = self._validate()
            figures |= further
            if not math.isfinite(val_loss):
                raise self._diverged(f"the validation loss is {val_loss} after epoch {number}")
            val_cider = self._cider(self._averaged) if len(self._val.ids) > 1 else None
        margin = cider_margin(self._settings, len(self._val.ids))
        self.history.append(Epoch(number, train_loss, rate, val_loss, val_cider, figures, margin))
        if best_epoch(self.history).number == number:
            self.best_weights = self._copy_of_weights()
        return self.history[-1]

    def starting_point(self) -> tuple[float, dict[str, Tensor]] | None:
        """Before any epoch: the validation CIDEr and the weights. None with too few videos for a CIDEr."""
        return (self._cider(self._averaged), self._copy_of_weights()) if len(self._val.ids) > 1 else None

    def _copy_of_weights(self) -> dict[str, Tensor]:
        return {name: each.cpu().clone() for name, each in self._saved(self._averaged).items()}

    def _learn(self, number: int, advance: Callable[[int], None]) -> tuple[float, dict[str, float]]:
        settings, device = self._settings, self._loader.device
        # An epoch's randomness follows from the seed and its number alone, so a run resumes exactly.
        random = np.random.default_rng([settings.seed, number])
        torch.manual_seed(int(random.integers(2**63)))
        if settings.videos_per_batch:
            batches = self._train.by_video(settings.videos_per_batch, settings.captions_per_video, random)
        else:
            batches = self._train.shuffled(settings.batch_size, settings.captions_per_video, random)
        total, total_steps, sums = 0.0, 0, defaultdict[str, float](float)
        self._model.train()
        unread: dict[int, Tensor] = {}  # by batch: its objective, its gradient's norm, and its nats
        coming = self._loader.ahead(map(self._train.videos_of, batches))
        for index, (chosen, videos) in enumerate(zip(batches, coming, strict=True), 1):
            ids, captions, video_index = self._train.take(chosen, self._tokens, device)
            with torch.autocast(device.type, torch.bfloat16, enabled=self._bfloat16):
                if self._self_critical:
                    objective = self._self_critical(self._model, ids, videos, video_index)
                else:
                    objective = cross_entropy(self._model, settings, videos, captions, video_index)
            self._optimizer.adam.zero_grad()
            objective.value.backward()
            unread[index] = torch.stack([objective.value.detach(), self._optimizer.clip(), objective.nats])
            if index % steps_between_reads(device) == 0 or index == len(batches):
                total += self._read_nats(unread, number)
            update = (number - 1) * len(batches) + index
            self._optimizer.step(update, settings.epochs * len(batches))
            self._average(update, len(batches))
            total_steps += objective.steps
            for name, value in objective.figures.items():
                sums[name] += value
            advance(len(chosen))
        return total / total_steps, {name: value / self.captions_per_epoch for name, value in sums.items()}

    def _read_nats(self, unread: dict[int, Tensor], epoch: int) -> float:
        """Empty `unread`, and raise if training has diverged in one of its batches."""
        rows = dict(zip(unread, torch.stack(list(unread.values())).tolist(), strict=True))
        unread.clear()
        for batch, (loss, gradient, _) in rows.items():
            for name, value in (("loss", loss), ("gradient", gradient)):
                if not math.isfinite(value):
                    raise self._diverged(f"the {name} is {value} in batch {batch} of epoch {epoch}")
        return sum(nats for _, _, nats in rows.values())

    @torch.no_grad()
    def _average(self, updates: int, updates_per_epoch: int) -> None:
        # The span starts short, so that the mean soon forgets the random initial weights.
        span = max(1.0, min(self._settings.average_epochs * updates_per_epoch, updates / 4))
        for mean, current in zip(self._averaged.parameters(), self._model.parameters(), strict=True):
            if current.requires_grad:
                mean.lerp_(current, 1 / span)
        for mean, current in zip(self._averaged.buffers(), self._model.buffers(), strict=True):
            mean.copy_(current)

    @torch.no_grad()
    def _validate(self) -> tuple[float, dict[str, float]]:
        model, device, total = self._averaged, self._loader.device, 0.0
        videos = self._settings.videos_per_batch
        for chosen in self._val.by_video(videos) if videos else self._val.in_order(self._settings.batch_size):
            ids, captions, video_index = self._val.take(chosen, self._tokens, device)
            total += (
                model.loss(model.encode(self._loader.batch(ids)), captions, video_index).captions.sum().item()
            )
        everything = CaptionBatch.of(self._val.sentences, self._val.transitions, device, tokens=self._tokens)
        return total / count_steps(everything), model.validation_figures(everything)

    def _diverged(self, what: str) -> DivergedError:
        cures = [f"a learning_rate under {self._settings.learning_rate:g}"]
        if self._bfloat16:
            cures.append('precision = "fp32"')
        if not self._settings.standardize:
            cures.append("standardize = true")
        return DivergedError(f"training diverged: {what}. In [train], try {' or '.join(cures)}.")

    def _saved(self, model: nn.Module) -> dict[str, Tensor]:
        return {name: each for name, each in model.state_dict().items() if name not in self._left_out}

    def state(self) -> dict[str, Tensor]:
        """A copy of all that `restore` needs, but for `history`."""
        adam = self._optimizer.adam.state_dict()
        parts = {
            "model": self._saved(self._model),
            "averaged": self._saved(self._averaged),
            "best": self.best_weights,
            **{f"adam{index}": moments for index, moments in adam["state"].items()},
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
        left_out = {name: each for name, each in self._model.state_dict().items() if name in self._left_out}
        self._model.load_state_dict(left_out | parts.pop("model"))
        self._averaged.load_state_dict(left_out | parts.pop("averaged"))
        self.best_weights, self.history = parts.pop("best"), list(history)
        moments = {int(part.removeprefix("adam")): tensors for part, tensors in parts.items()}
        self._optimizer.adam.load_state_dict(self._optimizer.adam.state_dict() | {"state": moments})
