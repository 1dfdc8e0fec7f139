"""What a model is and how it was trained, as `run.json` holds it."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from ...artifacts.errors import require
from ...artifacts.own_code import Choice, OwnClass, name_of
from ...artifacts.settings import from_mapping
from ...captioners.models.table import model_spec
from ...captioners.settings import MOST_WORDS, SearchSettings, Sizes, TrainSettings
from ...parsing.tokenizers import Tokenizer
from ..console import warn
from ..dataset.input_spec import InputSpec

if TYPE_CHECKING:
    from torch import Tensor

    from ...captioners.interface import Captioner

FORMAT = 1


@dataclass(frozen=True)
class Description:
    model: Choice
    settings: Any  # the model's own dataclass
    train: TrainSettings
    search: SearchSettings
    sizes: Sizes
    tokenizer: Tokenizer
    inputs: InputSpec
    data: str  # a hash of the captions, split and features
    init: str | None = None  # of the weights that it started from, if it did
    frozen: str | None = None  # and of the frozen weights that the run leaves out

    def to_json(self) -> dict[str, Any]:
        """All but the tokenizer. A user's model is named by its class and its file's hash, with no path."""
        sections = {"model": self.settings, "train": self.train, "search": self.search}
        hashes = {"code": isinstance(self.model, OwnClass) and self.model.sha256, "frozen": self.frozen}
        return {
            "format": FORMAT,
            "model": name_of(self.model),
            "settings": {name: dataclasses.asdict(each) for name, each in sections.items()},
            "sizes": {name: value for name, value in vars(self.sizes).items() if name != "tokens"},
            "recipe": self.inputs.to_json(),
            "data": self.data,
            "init": self.init,
        } | {name: sha256 for name, sha256 in hashes.items() if sha256}

    @classmethod
    def from_json(cls, values: Mapping[str, Any], model: Choice, tokenizer: Tokenizer) -> Self:
        spec, sections = model_spec(model), values["settings"]
        sizes = replace(from_mapping(Sizes, values["sizes"]), tokens=tokenizer.special)
        require(len(tokenizer) == sizes.vocabulary, "vocabulary.json is not this model's")
        search = dict(sections["search"])
        if search.get("max_words"):  # which had no limit in the first release
            search["max_words"] = min(search["max_words"], MOST_WORDS)
        return cls(
            model,
            from_mapping(spec.settings_class, sections["model"]),
            from_mapping(TrainSettings, sections["train"]),
            from_mapping(SearchSettings, search),
            sizes,
            tokenizer,
            InputSpec.from_json(values["recipe"]),
            values["data"],
            values.get("init"),
            values.get("frozen"),
        )

    def build(self, weights: Mapping[str, "Tensor"] | None = None) -> "Captioner[Any, Any]":
        """The model as its seed makes it, or with a run's weights."""
        import torch

        from ...captioners.frozen import load_weights

        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self.train.seed)
            model = model_spec(self.model).build(self.settings, self.sizes, self.tokenizer)
        if weights is not None:
            load_weights(model, weights, self.frozen)
        return model

    def differences(self, other: "Description") -> list[str]:
        """What keeps this training from being a continuation of the other."""
        if self.model != other.model:
            return [f"the model was {other.model}"]
        # A rate that decays does so over all the epochs, so their number is then part of the run.
        free = ["patience", "device", "memory_megabytes", "deterministic"]
        free += ["epochs"] * (self.train.decay == "none")
        before, now = (json.loads(json.dumps(each.to_json()["settings"])) for each in (other, self))
        changes = [
            f"{name} was {before[section][name]}"
            for section, values in now.items()
            for name, value in values.items()
            if (section != "train" or name not in free) and value != before[section][name]
        ]
        if self.init != other.init:
            changes.append("--init gave other weights" if other.init else "there was no --init")
        if self.inputs != other.inputs:
            return [*changes, "other features were used"]
        if not changes and (self.data, self.sizes) != (other.data, other.sizes):
            return ["the captions, split or features were different"]
        return changes or ["the frozen weights were different"] * (self.frozen != other.frozen)


def named_again(
    name: str, sha256: str, given: Iterable[Choice | None], flag: str, if_changed: str | None
) -> OwnClass:
    """The class that a run was made with, from among those that the user has named with `flag`.

    If its file has changed since, that is an error which ends in `if_changed`, or without it a warning.
    """
    named = [each for each in given if isinstance(each, OwnClass) and each.name == name]
    require(
        bool(named),
        f"the run was made with {name}, a class that is not vidcap's, and a run never runs code by itself. "
        f"Name the class's file with {flag} FILE.py:{name}.",
    )
    code = next((each for each in named if each.sha256 == sha256), named[0])
    if code.sha256 != sha256:
        change = f"{code.file} has changed since the run was made with it."
        require(if_changed is None, f"{change} {if_changed}")
        warn(f"warning: {change}")
    return code
