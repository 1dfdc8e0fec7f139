"""The backbones' weights, which a run names by hash and does not hold. `vlm` is built on them too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...artifacts.cache import Cache
from ...artifacts.errors import require
from ...artifacts.own_code import Choice
from ...artifacts.variants import Variant
from ...captioners.models.table import ModelSpec
from ...extractors.backbones.finding import find_weights
from ...extractors.backbones.table import BACKBONES
from ...extractors.weights.files import Weights
from ...parsing.pretrained_tokenizer import PretrainedTokenizer
from ...parsing.tokenizers import CharacterTokenizer, Tokenizer, WordTokenizer
from ..arguments import PathLike


@dataclass(frozen=True)
class WeightFinder:
    """Takes the user's `files`, else those that the `cache` was extracted with, else the published ones."""

    files: Mapping[str, PathLike] = field(default_factory=dict)
    cache: PathLike | None = None

    def check_names(self, variants: Sequence[Variant]) -> None:
        names = sorted({variant.name for variant in variants})
        for name in self.files:
            require(
                name in names, f"--weights names {name}, but the run's backbones are: {', '.join(names)}."
            )

    def find(self, variant: Variant, backbone: Choice | None = None) -> Weights:
        """The weights that made this variant. `backbone` is its class, if that is the user's own."""
        name, sha256 = variant.name, variant.settings["network"]["weights"]
        file = self.files.get(name) or self._remembered(variant)
        weights = find_weights(backbone or name, Path(file) if file else None)
        what, place = (
            ("folder", "DIR") if name in BACKBONES and BACKBONES[name].has_folder else ("file", "FILE")
        )
        made = "the run was trained on" if self.cache is None else "the cache's features were made with"
        require(
            weights.sha256 == sha256,
            f"{made} other weights of {name} than {weights.path or 'its own'}: their "
            f"SHA-256 starts {sha256[:8]}, not {weights.sha256[:8]}. "
            f"Give that {what} with --weights {name}={place}.",
        )
        return weights

    def tokenizer(self, model: ModelSpec, features: Sequence[Variant], by_character: bool) -> type[Tokenizer]:
        """The model's own class or, for a pretrained model, the one in its backbone's folder."""
        if not model.pretrained:
            return (
                CharacterTokenizer if by_character and model.tokenizer is WordTokenizer else model.tokenizer
            )
        return PretrainedTokenizer.at(Path(self.find(features[0]).path))

    def _remembered(self, variant: Variant) -> str | None:
        stored = Cache.open(self.cache).variants(variant.kind) if self.cache is not None else []
        paths = (each.hints.get("weights") for each in stored if each == variant)
        return next((path for path in paths if path and Path(path).exists()), None)
