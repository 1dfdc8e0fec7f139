"""`--init`: what a training takes over from an earlier run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError, require
from ...artifacts.files import tensors_sha256
from ...artifacts.own_code import Choice
from ...artifacts.variants import Variant
from ...captioners.settings import TrainSettings
from ...parsing.wording import counted, listed
from ..arguments import PathLike
from ..console import warn
from ..dataset.inputs import Inputs
from ..runs.description import Description
from ..runs.folder import SPLIT, RunFolder
from ..runs.weights import WeightFinder

if TYPE_CHECKING:
    from torch import Tensor


class WarmStart:
    def __init__(self, run: PathLike, model: Choice | None, weights: WeightFinder) -> None:
        folder = RunFolder(run, model, weights=weights)
        require(
            folder.finished or folder.has_checkpoint,
            f"--init {folder.path} holds no run. Name a folder that vidcap-train wrote.",
        )
        self.about, self._weights = folder.read()
        self._seen = folder.read_split().get("train", []) if (folder.path / SPLIT).exists() else []
        ours = self.about.model
        require(model in (None, ours), f"the run of --init is of {ours}, so --model cannot be {model}.")

    @property
    def sha256(self) -> str:
        """Of the weights, so that an interrupted training cannot continue from another start."""
        return tensors_sha256(self._weights)

    def inherited(self) -> dict[str, dict[str, Any]]:
        """Defaults by section. Of [train], only what says how the model reads its features and captions."""
        train = {"rows": self.about.sizes.rows, "standardize": self.about.train.standardize}
        train["by_character"] = self.about.train.by_character
        return self.about.to_json()["settings"] | {"train": train}

    def fixed(self, asked: TrainSettings) -> dict[str, Any]:
        """The settings of [train] that must stay the run's, where `asked` differs."""
        own = self.about.train
        require(
            asked.by_character == own.by_character,
            "by_character must be as in the run of --init, whose vocabulary it made.",
        )
        if asked.standardize == own.standardize:
            return {}
        warn("warning: standardize is left as in the run of --init, whose weights expect that.")
        return {"standardize": own.standardize}

    def input_names(self, cache: PathLike) -> tuple[list[str], str | None]:
        """The run's features and TDD: its own variants where the cache has them."""
        opened = Cache.open(cache)

        def name(variant: Variant) -> str:
            return variant.label if variant in opened.variants(variant.kind) else variant.name

        spec = self.about.inputs
        return list(map(name, spec.features)), spec.tdd and name(spec.tdd)

    def check_inputs(self, inputs: Inputs) -> None:
        """Another backbone's features mean something else, even at the same width."""
        theirs, ours = self.about.inputs.variants, inputs.spec.variants
        before, now = (" + ".join(each.name for each in side) for side in (theirs, ours))
        require(before == now, f"the run of --init was trained on {before}, and this would use {now}.")
        sizes, width = self.about.sizes, inputs.width
        require(
            width == sizes.feature_width,
            f"these features are {width:,} wide, and the run of --init had {sizes.feature_width:,}.",
        )
        for old, new in zip(theirs, ours, strict=True):
            if old != new:
                warn(f"warning: the run of --init used {old.label}, and {new.label} has other settings.")

    def check_splits(self, splits: Mapping[str, str]) -> None:
        """Only a warning, since two data sets may give one id to different videos."""
        if seen := [each for each in self._seen if splits.get(each, "train") != "train"]:
            count = counted(len(seen), "video")
            warn(f"warning: the run of --init was trained on {count} of val or test here: {listed(seen)}")

    def weights(self, new: Description, wanted: Mapping[str, "Tensor"]) -> dict[str, "Tensor"]:
        """The run's weights in the shapes of `wanted`, which are those of the model that `new` describes.

        New words and positions start as the mean of the old. A new word's logit is then the mean logit,
        so that it cannot displace what the model would have said.
        """
        import torch

        weights = self.about.build(self._weights).state_dict()
        fitting = replace(new, sizes=self.about.sizes).build().state_dict()
        old_shapes, shapes = (
            {(name, each.shape) for name, each in side.items()} for side in (weights, fitting)
        )
        for name, _ in sorted(old_shapes ^ shapes):
            raise InputError(
                f"the [model] settings change {name}, so the weights of --init do not fit. "
                "Leave the sizes out, and they are taken from that run."
            )
        return {
            name: old
            if old.shape == wanted[name].shape
            else torch.cat([old, old.mean(0).expand(len(wanted[name]) - len(old), *old.shape[1:])])
            for name, old in weights.items()
        }
