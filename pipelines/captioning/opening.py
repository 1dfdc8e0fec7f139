"""From what a user names, a run or a pretrained model, to a model that is ready to caption."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...artifacts.errors import require
from ...artifacts.files import digest
from ...artifacts.own_code import Choice, OwnClass, blaming, name_of
from ...artifacts.settings import from_mapping
from ...captioners.models.table import model_spec
from ...captioners.models.vlm.settings import VlmSettings
from ...captioners.settings import SearchSettings, TrainSettings
from ...extractors.backbones.table import LANGUAGE_MODELS
from ...extractors.devices import worker_devices
from ..arguments import PathLike
from ..config import Config
from ..console import warn
from ..runs.folder import RunFolder
from ..runs.weights import WeightFinder
from .pretrained import build_pretrained, describe_pretrained

if TYPE_CHECKING:
    from .trained_model import TrainedModel


@dataclass(frozen=True)
class Supplied:
    """What a run cannot hold, and so the user gives again."""

    weights: WeightFinder
    model: Choice | None  # their own classes
    backbones: Sequence[Choice]
    allow_changed_code: bool

    @property
    def if_changed(self) -> str | None:
        """See `named_again`."""
        return None if self.allow_changed_code else "Use the file as it was, or add --allow-changed-code."


def is_pretrained(run: PathLike) -> bool:
    """A folder that exists wins over a pretrained model's name."""
    return str(run).partition("@")[0] in LANGUAGE_MODELS and not Path(run).is_dir()


def check_n_best(n_best: int) -> None:
    require(type(n_best) is int and 1 <= n_best <= 100, f"--n-best must be from 1 to 100, not {n_best!r}.")


@dataclass(frozen=True)
class ModelChoice:
    """All that a user has said of the model. A worker loads the same model from it."""

    run: str
    supplied: Supplied
    config: Config
    beam: int | None
    prompt: str | None


class OpenedModel:
    """What is known of a model before its network is built. Making one refuses all that it can."""

    def __init__(self, choice: ModelChoice) -> None:
        self.choice, run, supplied, prompt = choice, choice.run, choice.supplied, choice.prompt
        search = partial(choice.config.section, "search", SearchSettings, beam=choice.beam)
        search()  # so that a mistake shows before anything is loaded
        if prompt is not None:
            require(
                prompt == str(prompt).encode(errors="replace").decode(), "--prompt is not valid Unicode text."
            )
            from_mapping(VlmSettings, {"prompt": prompt})
        if is_pretrained(run):
            require(supplied.model is None, f"{run} is a pretrained model, so --model cannot be given.")
            about, self._weights = describe_pretrained(run, prompt, choice.config, supplied.weights), None
        else:
            folder = RunFolder(run, supplied.model, supplied.if_changed, supplied.weights)
            about, self._weights = folder.read_stored()
            model = about.model
            require(
                supplied.model in (None, model),
                f"the run is of {model}, so --model cannot be {supplied.model}.",
            )
            if not folder.finished:
                warn(f"{run} is unfinished, so its best epoch so far is used.")
            if prompt is not None:
                require(
                    model_spec(model).pretrained,
                    f"--prompt needs a pretrained model, and the run is of {model}.",
                )
                about = replace(about, settings=replace(about.settings, prompt=prompt))
        used = [variant.name for variant in about.inputs.variants]
        for each in supplied.backbones:
            require(name_of(each) in used, f"--features names {each}, but the run's are: {', '.join(used)}.")
        self.about = replace(about, search=search(asdict(about.search)))
        self.about.search.check_against(about.train)

    @cached_property
    def fingerprint(self) -> str:
        """Of all in the model that decides a caption."""
        tensors = self._weights and self._weights.sha256
        code = [each.sha256 for each in self.choice.supplied.backbones if isinstance(each, OwnClass)]
        return digest(json.dumps([self.about.to_json(), tensors, self.choice.prompt, code]).encode())

    def load(self, device: str) -> "TrainedModel":
        from ...artifacts.packed import pack_dense_layers
        from .trained_model import TrainedModel

        about, prompt, weights = self.about, self.choice.prompt, self._weights
        with blaming(about.model):
            model = about.build(weights.tensors()) if weights else build_pretrained(about, prompt)
            if device == "cpu" and model_spec(about.model).pretrained:
                pack_dense_layers(model, about.search.beam)
            return TrainedModel(about, model, device)


def one_device(device: str | None) -> str:
    return worker_devices(TrainSettings(device=device or "auto").device, 1)[0]
