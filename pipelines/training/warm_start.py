"""`--init`: what a training takes over from an earlier run."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError, require
from ...artifacts.variants import Variant
from ...parsing.wording import counted
from ..arguments import PathLike
from ..console import note, some
from ..dataset.input_spec import recipe_variants
from ..dataset.inputs import Inputs
from ..runs.folder import SPLIT, RunFolder

if TYPE_CHECKING:
    from torch import Tensor


class WarmStart:
    def __init__(self, run: PathLike) -> None:
        folder = RunFolder(run)
        require(
            folder.finished or folder.has_checkpoint,
            f"--init {folder.path} holds no run. Name a folder that vidcap-train wrote.",
        )
        self.about, self._weights = folder.read()
        self._seen = folder.read_split().get("train", []) if (folder.path / SPLIT).exists() else []
        self._features, self._tdd = recipe_variants(self.about.recipe)

    @property
    def sha256(self) -> str:
        """Of the weights, so that an interrupted training cannot continue from another start."""
        total = hashlib.sha256()
        for name in sorted(self._weights):
            total.update(self._weights[name].numpy().tobytes())
        return total.hexdigest()

    def model(self, asked: str | None) -> str:
        ours = self.about.model
        require(asked in (None, ours), f"the run of --init is of {ours}, so --model cannot be {asked}.")
        return ours

    def inherited(self) -> dict[str, dict[str, Any]]:
        """Defaults by section. Of [train], only what says how the model reads its features."""
        train = {"rows": self.about.sizes.rows, "standardize": self.about.train.standardize}
        return self.about.to_json()["settings"] | {"train": train}

    def input_names(self, cache: PathLike) -> tuple[list[str], str | None]:
        """The run's features and TDD: its own variants where the cache has them."""
        opened = Cache.open(cache)

        def name(variant: Variant) -> str:
            return variant.label if variant in opened.variants(variant.kind) else variant.name

        return list(map(name, self._features)), name(self._tdd) if self._tdd else None

    def check_inputs(self, inputs: Inputs) -> None:
        """Another backbone's features mean something else, even at the same width."""
        theirs = [each for each in (*self._features, self._tdd) if each]
        ours = [each for each in (*inputs.variants, inputs.tdd) if each]
        before, now = (" + ".join(each.name for each in side) for side in (theirs, ours))
        require(before == now, f"the run of --init was trained on {before}, and this would use {now}.")
        sizes, width = self.about.sizes, sum(each.width for each in inputs.features)
        require(
            width == sizes.feature_width,
            f"these features are {width:,} wide, and the run of --init had {sizes.feature_width:,}.",
        )
        for old, new in zip(theirs, ours, strict=True):
            if old != new:
                note(f"warning: the run of --init used {old.label}, and {new.label} has other settings.")

    def check_splits(self, splits: Mapping[str, str]) -> None:
        """Only a warning, since two data sets may give one id to different videos."""
        if seen := [each for each in self._seen if splits.get(each, "train") != "train"]:
            count = counted(len(seen), "video")
            note(f"warning: the run of --init was trained on {count} of val or test here: {some(seen)}")

    def weights(self, fitting: dict[str, "Tensor"], wanted: dict[str, "Tensor"]) -> dict[str, "Tensor"]:
        """The run's weights in the shapes of `wanted`. `fitting` has this model's at the run's own sizes.

        New words and positions start as the mean of the old. A new word's logit is then the mean logit,
        so that it cannot displace what the model would have said.
        """
        import torch

        for name in sorted(fitting.keys() | self._weights.keys()):
            if (
                name not in fitting
                or name not in self._weights
                or fitting[name].shape != self._weights[name].shape
            ):
                raise InputError(
                    f"the [model] settings change {name}, so the weights of --init do not fit. "
                    "Leave the sizes out, and they are taken from that run."
                )
        return {
            name: old
            if old.shape == wanted[name].shape
            else torch.cat([old, old.mean(0).expand(len(wanted[name]) - len(old), *old.shape[1:])])
            for name, old in self._weights.items()
        }

    def words(self, found: Sequence[str]) -> list[str]:
        """The run's words, which keep their ids, and then the new ones among `found`."""
        return list(dict.fromkeys((*self.about.vocabulary.words, *found)))
