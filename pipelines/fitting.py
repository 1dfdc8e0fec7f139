"""One training from start to end: resuming, epochs, checkpoints, and the final scores."""

import dataclasses
import time
from functools import cached_property
from importlib.metadata import version
from typing import Any

import torch

from ..artifacts.errors import InputError
from ..captioners.epochs import Epoch, best_epoch, is_done
from ..captioners.interface import Captioner
from ..captioners.metrics import CiderD, score
from ..captioners.models.table import model_spec
from ..captioners.numerics import (
    at_most_threads,
    keep_freed_memory,
    memory_errors,
    repeatable,
    trains_faster_in_bfloat16,
)
from ..captioners.search import search_videos
from ..captioners.settings import SearchSettings, TrainSettings
from ..captioners.trainer import DivergedError, Trainer
from ..extractors.devices import has_native_bfloat16
from .captioning import coco_results
from .console import counted, note, progress
from .corpus import Corpus
from .extraction.resources import usable_cores
from .runs import CHECKPOINT, METRICS, PREDICTIONS, SPLIT, Description, RunFolder
from .training_data import TrainingData

_CHECKPOINT_SHARE = 0.1  # of the time, at most: a checkpoint can cost more than a small epoch


class Fitting:
    def __init__(
        self,
        corpus: Corpus,
        model: str,
        model_settings: object,
        settings: TrainSettings,
        search: SearchSettings,
        device: str,
    ) -> None:
        self._device = torch.device(device)
        self._data = data = TrainingData(corpus, settings, self._device)
        self._bfloat16 = settings.precision == "bf16" or (
            settings.precision == "auto" and trains_faster_in_bfloat16(self._device, has_native_bfloat16())
        )
        self._description = Description(
            model,
            model_settings,
            settings,
            search,
            data.sizes,
            data.vocabulary,
            corpus.inputs.recipe,
            data.fingerprint,
        )

    def run(
        self, folder: RunFolder, *, overwrite: bool, meteor: bool
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """Train and write the run. Returns what `metrics.json` holds, and the test videos' captions."""
        self._data.report()
        keep_freed_memory()
        advice = "Lower batch_size or rows in [train], or the widths in [model]."
        with repeatable(self._device), at_most_threads(usable_cores()), memory_errors(advice):
            model, trainer = self.start()
            if folder.has_checkpoint:
                self._resume(trainer, folder, overwrite)
            self._run_epochs(trainer, folder)
            model.load_state_dict(trainer.best_weights)
            predictions = {split: self._captions(model.eval(), split) for split in PREDICTIONS}
        metrics = self._metrics(trainer.history, predictions, meteor)
        results = {name: coco_results(predictions[split]) for split, name in PREDICTIONS.items()}
        folder.finish(
            self._description, trainer.best_weights, {METRICS: metrics, SPLIT: self._data.ids, **results}
        )
        return metrics, predictions["test"]

    def start(self) -> tuple[Captioner[Any, Any], Trainer]:
        """A new model, and its trainer."""
        about, data = self._description, self._data
        torch.manual_seed(about.train.seed)
        model = model_spec(about.model).build(about.settings, about.sizes)
        if about.train.standardize:
            model.standardize.load_state_dict(data.standardizer.state_dict())
        size = sum(each.numel() for each in model.parameters())
        note(f"Model: {about.model}, {size:,} parameters, on {self._device} in {self._precision}.")
        examples = data.examples("train"), data.examples("val")
        return model, Trainer(
            model, about.train, data.loader, *examples, self._cider, bfloat16=self._bfloat16
        )

    @property
    def _precision(self) -> str:
        return "bf16" if self._bfloat16 else "fp32"

    def _resume(self, trainer: Trainer, folder: RunFolder, overwrite: bool) -> None:
        try:
            earlier, history, state = folder.read_checkpoint()
            if changes := self._description.differences(earlier):
                raise InputError(
                    f"{folder.path} holds an unfinished run in which {', '.join(changes)}. "
                    "Continue it with its own command, choose another --out, or replace it with --overwrite."
                )
        except InputError:
            if overwrite:
                return
            raise
        if not overwrite or len(history) <= self._description.train.epochs:
            trainer.restore(state, history)
            note(f"Continuing after epoch {len(history)}.")

    def _run_epochs(self, trainer: Trainer, folder: RunFolder) -> None:
        settings, unsaved, next_save = self._description.train, None, 0.0
        try:
            while not is_done(trainer.history, settings):
                label = f"Epoch {len(trainer.history) + 1}/{settings.epochs}"
                with progress(label, trainer.captions_per_epoch, "captions") as advance:
                    trainer.run_epoch(advance)
                unsaved = list(trainer.history), trainer.state()
                if (started := time.monotonic()) >= next_save:
                    folder.write_checkpoint(self._description, *unsaved)
                    unsaved = None
                    next_save = started + (time.monotonic() - started) / _CHECKPOINT_SHARE
                note(f"{label}: {_summary(trainer.history)}")
        except DivergedError as error:
            if not trainer.history:
                raise
            raise DivergedError(
                f"{error} Epoch {len(trainer.history)} is kept in {folder.path / CHECKPOINT}, and "
                "vidcap-caption can use the best so far. Other settings need another --out, or --overwrite."
            ) from error
        finally:
            if unsaved:
                folder.write_checkpoint(self._description, *unsaved)
        if len(trainer.history) < settings.epochs:
            note(
                f"Stopped after {counted(settings.patience, 'epoch')} with no gain on validation (patience)."
            )

    def _captions(self, model: Captioner[Any, Any], split: str) -> dict[str, str]:
        found = search_videos(model, self._data.loader, self._data.ids[split], self._description.search)
        return {video_id: " ".join(self._data.vocabulary.decode(words)) for video_id, words in found}

    @cached_property
    def _scorer(self) -> CiderD:
        return CiderD(self._data.references("val"))

    def _cider(self, model: Captioner[Any, Any]) -> float:
        return self._scorer.score(self._captions(model, "val"))

    def _metrics(
        self, history: list[Epoch], predictions: dict[str, dict[str, str]], meteor: bool
    ) -> dict[str, Any]:
        note(f"Scoring epoch {best_epoch(history).number}.")
        scores = {
            split: score(captions, self._data.references(split), meteor=meteor)
            for split, captions in predictions.items()
            if captions
        }
        for line in dict.fromkeys(line for each in scores.values() for line in each.notes):
            note(line)
        return {split: dict(scores[split].corpus) if split in scores else {} for split in predictions} | {
            "signatures": {split: each.signature for split, each in scores.items()},
            "best_epoch": best_epoch(history).number,
            "vocabulary_coverage": self._data.coverage,
            "trained_with": {
                "vidcap": version("vidcap"),
                "torch": str(torch.__version__),
                "device": self._device.type,
                "precision": self._precision,
                "threads": min(torch.get_num_threads(), usable_cores()),
            },
            "epochs": [dataclasses.asdict(epoch) for epoch in history],
        }


def _summary(history: list[Epoch]) -> str:
    epoch = history[-1]
    parts = [f"loss {epoch.train_loss:.3f}"]
    if epoch.val_loss is not None:
        parts.append(f"val loss {epoch.val_loss:.3f}")
    if epoch.val_cider is not None:
        parts.append(f"val CIDEr {100 * epoch.val_cider:.1f}")
    parts += [f"{name.replace('_', ' ')} {value:.3f}" for name, value in epoch.figures.items()]
    is_best = bool(epoch.val_cider) and best_epoch(history) is epoch
    return ", ".join(parts) + (" (best so far)" if is_best else "")
