"""One training from start to end: resuming, epochs, checkpoints, and the final scores."""

import dataclasses
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import torch

from ...artifacts.errors import InputError
from ...artifacts.own_code import Choice, name_of
from ...captioners.frozen import frozen_sha256, frozen_weights
from ...captioners.interface import Captioner
from ...captioners.metrics import CiderD, Scores, score
from ...captioners.models.table import model_spec
from ...captioners.search import search_videos
from ...captioners.settings import SearchSettings, TrainSettings
from ...captioners.training import numerics
from ...captioners.training.epochs import Epoch, best_epoch, is_done
from ...captioners.training.trainer import DivergedError, Trainer
from ...extractors.devices import has_native_bfloat16
from ...parsing.wording import counted
from ..console import note, progress, warn
from ..dataset.corpus import Corpus
from ..pages.report import Clip, write_report
from ..runs.description import Description
from ..runs.folder import CHECKPOINT, PREDICTIONS, REPORT, TENSORBOARD, RunFolder
from ..runs.weights import WeightFinder
from ..workers.resources import usable_cores
from .data import TrainingData
from .tensorboard_log import tensorboard_log
from .warm_start import WarmStart

_CHECKPOINT_SHARE = 0.1  # of the time, at most: a checkpoint can cost more than a small epoch


class Fitting:
    def __init__(
        self,
        corpus: Corpus,
        model: Choice,
        model_settings: object,
        settings: TrainSettings,
        search: SearchSettings,
        device: str,
        start: WarmStart | None = None,
        weights: WeightFinder | None = None,
    ) -> None:
        self._device, self._start = torch.device(device), start
        tokenizer = (weights or WeightFinder()).tokenizer(
            model_spec(model), corpus.inputs.spec.features, settings.by_character
        )
        self._data = data = TrainingData(corpus, tokenizer, settings, self._device, start)
        self._bfloat16 = settings.precision == "bf16" or (
            settings.precision == "auto"
            and numerics.trains_faster_in_bfloat16(self._device, has_native_bfloat16())
        )
        self._description = Description(
            model,
            model_settings,
            settings,
            search,
            data.sizes,
            data.tokenizer,
            corpus.inputs.portable_spec(),
            "",  # see `_whole_description`
            start.sha256 if start else None,
        )

    def run(
        self, folder: RunFolder, *, overwrite: bool, meteor: bool, tensorboard: bool = False
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """Train and write the run. Returns what `metrics.json` holds, and the test videos' captions."""
        self._data.report()
        numerics.keep_freed_memory()
        memory = numerics.memory_errors("Lower batch_size or rows in [train], or the widths in [model].")
        repeatable = numerics.repeatable(self._device, self._description.train.deterministic)
        with repeatable, numerics.at_most_threads(usable_cores()), memory:
            model, trainer = self.start()
            start = trainer.starting_point() if self._description.train.self_critical else None
            if folder.has_checkpoint:
                self._resume(trainer, folder, overwrite)
            logs = folder.path / TENSORBOARD
            with tensorboard_log(logs, trainer.history) if tensorboard else nullcontext() as log:
                self._run_epochs(trainer, folder, log)
            best = best_epoch(trainer.history)
            kept, weights = best.number, trainer.best_weights
            if start and start[0] > (best.val_cider or 0.0):
                warn(
                    f"No epoch beat the starting point's val CIDEr of {100 * start[0]:.1f}, so that is kept."
                )
                kept, weights = 0, start[1]
            model.load_state_dict(weights, strict=False)  # which lack the frozen ones
            predictions = {split: self._captions(model.eval(), split) for split in PREDICTIONS}
        note(f"Scoring epoch {kept}.")
        scores = self._scores(predictions, meteor)
        metrics = self._metrics(trainer.history, kept, scores)
        folder.finish(self._whole_description, weights, metrics, self._data.ids, predictions)
        self._report(folder, metrics, predictions, scores)
        return metrics, predictions["test"]

    def start(self) -> tuple[Captioner[Any, Any], Trainer]:
        """A new model, and its trainer."""
        about, data = self._description, self._data
        model = about.build()
        left_out = frozen_weights(model)
        if self._start:
            # With the run's own statistics of the features, which its weights expect.
            weights = self._start.weights(about, model.state_dict())
            # Frozen weights that an earlier run has changed are saved: no constructor would make them again.
            left_out = {name: each for name, each in left_out.items() if each.equal(weights[name])}
            model.load_state_dict(weights)
        elif about.train.standardize:
            model.standardize.load_state_dict(data.videos.standardizer.state_dict())
        self._description = replace(about, frozen=frozen_sha256(left_out))
        size = sum(each.numel() for each in model.parameters())
        frozen = sum(each.numel() for each in model.parameters() if not each.requires_grad)
        sizes = f"{size:,} parameters" + f" ({frozen:,} frozen)" * bool(frozen)
        note(f"Model: {name_of(about.model)}, {sizes}, on {self._device} in {self._precision}.")
        return model, Trainer(
            model,
            about.train,
            data.videos.loader,
            data.train,
            data.val,
            self._cider,
            bfloat16=self._bfloat16,
            self_critical=data.self_critical() if about.train.self_critical else None,
            left_out=set(left_out),
        )

    @property
    def _whole_description(self) -> Description:
        """With the data's fingerprint, for which the first step need not wait."""
        return replace(self._description, data=self._data.fingerprint)

    @property
    def _precision(self) -> str:
        return "bf16" if self._bfloat16 else "fp32"

    def _resume(self, trainer: Trainer, folder: RunFolder, overwrite: bool) -> None:
        try:
            earlier, history, state = folder.read_checkpoint()
            if changes := self._whole_description.differences(earlier):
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

    def _run_epochs(self, trainer: Trainer, folder: RunFolder, log: Callable[[Epoch], None] | None) -> None:
        settings, unsaved, next_save = self._description.train, None, 0.0
        try:
            while not is_done(trainer.history, settings):
                label = f"Epoch {len(trainer.history) + 1}/{settings.epochs}"
                with progress(label, trainer.captions_per_epoch, "captions") as advance:
                    trainer.run_epoch(advance)
                unsaved = list(trainer.history), trainer.state()
                if (started := time.monotonic()) >= next_save:
                    folder.write_checkpoint(self._whole_description, *unsaved)
                    unsaved = None
                    next_save = started + (time.monotonic() - started) / _CHECKPOINT_SHARE
                if log:
                    log(trainer.history[-1])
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
                folder.write_checkpoint(self._whole_description, *unsaved)
        if len(trainer.history) < settings.epochs:
            note(
                f"Stopped after {counted(settings.patience, 'epoch')} with no gain on validation (patience)."
            )

    def _captions(self, model: Captioner[Any, Any], split: str) -> dict[str, str]:
        loader, ids = self._data.videos.loader, self._data.ids[split]
        found = search_videos(model, loader, ids, self._description.search)
        return {video_id: self._data.tokenizer.decode(best.tokens) for video_id, (best,) in found}

    @cached_property
    def _scorer(self) -> CiderD:
        return CiderD(self._data.references("val"), by_character=self._description.train.by_character)

    def _cider(self, model: Captioner[Any, Any]) -> float:
        return self._scorer.score(self._captions(model, "val"))

    def _scores(self, predictions: dict[str, dict[str, str]], meteor: bool) -> dict[str, Scores]:
        scores = {
            split: score(
                captions,
                self._data.references(split),
                meteor=meteor,
                by_character=self._description.train.by_character,
            )
            for split, captions in predictions.items()
            if captions
        }
        warn(*dict.fromkeys(line for each in scores.values() for line in each.notes))
        return scores

    def _report(
        self,
        folder: RunFolder,
        metrics: dict[str, Any],
        predictions: dict[str, dict[str, str]],
        scores: dict[str, Scores],
    ) -> None:
        """After the run is finished, so that no trouble with a video can cost it."""
        split, corpus = "test" if "test" in scores else "val", self._data.corpus
        videos = corpus.inputs.manifest.videos
        clips = [
            Clip(id_, text, scores[split].videos[id_]["CIDEr"], corpus.captions[id_], videos.get(id_))
            for id_, text in predictions[split].items()
        ]
        try:
            write_report(folder.path / REPORT, self._description, metrics, split, clips)
        except OSError as error:
            warn(f"warning: the run is finished, but {REPORT} cannot be written: {error.strerror or error}.")

    def _metrics(self, history: list[Epoch], kept: int, scores: dict[str, Scores]) -> dict[str, Any]:
        return {split: dict(scores[split].corpus) if split in scores else {} for split in PREDICTIONS} | {
            "signatures": {split: each.signature for split, each in scores.items()},
            "best_epoch": kept,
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
