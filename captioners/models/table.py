"""The captioners by name. A new one is a file in this folder and a line here. No torch here."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ...artifacts.errors import InputError, require
from ...artifacts.own_code import OWN_FORMS, Choice, OwnClass, blaming
from ...artifacts.settings import from_mapping
from ...parsing.pretrained_tokenizer import PretrainedTokenizer
from ...parsing.tokenizers import Tokenizer, WordTokenizer
from ..settings import Sizes, TrainSettings
from .lstm.settings import LstmESettings, LstmSettings
from .tdconved.settings import TdConvEdSettings
from .transformer.settings import TransformerSettings
from .tsa_ed.settings import TsaSettings
from .vlm.settings import VlmSettings

if TYPE_CHECKING:
    from ..interface import Captioner


@dataclass(frozen=True)
class ModelSpec:
    """What is known of a model without building it."""

    model: str | OwnClass  # ours as "module.Class" in this package, which is imported when needed
    settings_class: type[Any]  # the dataclass of the [model] section
    variant: Mapping[str, Any] = field(default_factory=dict)  # further arguments of the constructor
    training: Mapping[str, Any] = field(default_factory=dict)  # defaults, over those of TrainSettings
    trajectories: bool = False  # needs `VideoBatch.candidates`, whose maps it reads if it wants them
    transitions: bool = False  # needs `CaptionBatch.transitions`
    tokenizer: type[Tokenizer] = WordTokenizer
    search: Mapping[str, Any] = field(default_factory=dict)  # defaults, over those of SearchSettings
    first_training: Mapping[str, Any] | None = None  # the first release's defaults, if they differ

    @property
    def pretrained(self) -> bool:
        """Whether it is the other half of its backbone, whose folder holds its weights and tokenizer."""
        return self.tokenizer is PretrainedTokenizer

    def build(
        self, settings: object, sizes: Sizes, tokenizer: Tokenizer | None = None
    ) -> "Captioner[Any, Any]":
        if isinstance(self.model, OwnClass):
            return self.model.load()(settings, sizes)
        module, name = self.model.rsplit(".", 1)
        further = {"tokenizer": tokenizer} if self.pretrained else self.variant
        return getattr(import_module(f".{module}", __package__), name)(settings, sizes, **further)


_SEARCH = {"length_penalty": 0.7, "lookahead": 3, "contrast": 1.4}
_LSTM_TRAINING = {"patience": 3, "cider_noise": 1.5}
_TDCONVED_TRAINING = _LSTM_TRAINING | {"learning_rate": 5e-4}
_tdconved = partial(
    ModelSpec,
    "tdconved.model.TdConvEd",
    TdConvEdSettings,
    training=_TDCONVED_TRAINING | {"consistency": 1.0},
    search=_SEARCH,
    first_training={"learning_rate": 5e-4, "patience": 3},
)
_lstm = partial(ModelSpec, training=_LSTM_TRAINING, search=_SEARCH, first_training={})
_TSA_BATCHES = {"batch_size": 30, "captions_per_video": 4, "clipping": "value", "clip_at": 10.0}
_tsa = partial(
    ModelSpec,
    "tsa_ed.model.TsaEd",
    TsaSettings,
    training=_TSA_BATCHES | {"patience": 2, "cider_noise": 1.5},
    search=_SEARCH,
    first_training=_TSA_BATCHES | {"patience": 20},
)
_VLM_TRAINING = {
    "epochs": 1,
    "videos_per_batch": 1,
    "captions_per_video": 12,
    "typical_captions": 12,
    "warmup_steps": 10,
    "decay": "linear",
    "average_epochs": 0.0,
    "standardize": False,
}
_VLM_SEARCH = {"beam": 12, "length_penalty": 0.75, "lookahead": 2}

MODELS = {
    "tdconved": _tdconved(),
    "tdconved-1": _tdconved({"convolve": False, "attend": False}),
    "tdconved-2": _tdconved({"attend": False}),
    "tsa-ed": _tsa(trajectories=True, transitions=True),
    "tsa-ed-flat": _tsa({"merge": False}, trajectories=True),
    "tsa-ed-global": _tsa({"attend": False, "merge": False}),
    "mp-lstm": _lstm("lstm.mp_lstm.MpLstm", LstmSettings),
    "s2vt": _lstm("lstm.s2vt.S2vt", LstmSettings),
    "ta": _lstm("lstm.ta.Ta", LstmSettings),
    "lstm-e": _lstm("lstm.lstm_e.LstmE", LstmESettings),
    "transformer": ModelSpec("transformer.model.Transformer", TransformerSettings, {}, _TDCONVED_TRAINING),
    "vlm": ModelSpec(
        "vlm.model.Vlm", VlmSettings, {}, _VLM_TRAINING, tokenizer=PretrainedTokenizer, search=_VLM_SEARCH
    ),
}


def model_spec(choice: Choice) -> ModelSpec:
    """For a user's own class, this runs its file."""
    if isinstance(choice, OwnClass):
        return _own_spec(choice)
    if choice not in MODELS:
        raise InputError(f'no model is called "{choice}". Choose from {", ".join(MODELS)}, or {OWN_FORMS}.')
    return MODELS[choice]


def _own_spec(code: OwnClass) -> ModelSpec:
    from ..interface import Captioner

    model = code.load()
    require(issubclass(model, Captioner), f"{code} must derive from vidcap.captioners.Captioner.")
    lacking = ", ".join(sorted(model.__abstractmethods__ | model.Tokenizer.__abstractmethods__))
    require(not lacking, f"{code}, or its tokenizer, lacks these methods: {lacking}.")
    require(dataclasses.is_dataclass(model.Settings), f"the Settings of {code} must be a dataclass.")
    require(
        issubclass(model.Tokenizer, WordTokenizer) or not model.needs_transitions,
        f"transitions count words, so {code} cannot have both them and a tokenizer of its own.",
    )
    with blaming(code):  # a run must be able to store them
        from_mapping(TrainSettings, model.train_defaults)
        json.dumps(dataclasses.asdict(model.Settings()))
    needs = model.needs_trajectories, model.needs_transitions
    return ModelSpec(code, model.Settings, {}, model.train_defaults, *needs, model.Tokenizer)
