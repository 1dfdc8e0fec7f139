"""The captioners by name. A new one is a file beside this one and a line here. No torch here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ...artifacts.errors import InputError
from ..settings import Sizes

if TYPE_CHECKING:
    from ..interface import Captioner


@dataclass(frozen=True)
class ModelSpec:
    """Classes are named as "module.Class" in this package, and imported when needed."""

    model: str  # built as Model(settings, sizes, **variant)
    settings: str  # the frozen dataclass of the [model] section, in a module without torch
    variant: Mapping[str, Any] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)  # defaults, over those of TrainSettings
    trajectories: bool = False  # needs `VideoBatch.candidates`, whose maps it reads if it wants them
    transitions: bool = False  # needs `CaptionBatch.transitions`

    @property
    def settings_class(self) -> type[Any]:
        return _find(self.settings)

    def build(self, settings: object, sizes: Sizes) -> "Captioner[Any, Any]":
        return _find(self.model)(settings, sizes, **self.variant)


def _find(name: str) -> type[Any]:
    module, attribute = name.rsplit(".", 1)
    return getattr(import_module(f".{module}", __package__), attribute)


_TDCONVED = ("tdconved.model.TdConvEd", "tdconved.settings.TdConvEdSettings")
_TDCONVED_TRAINING = {"learning_rate": 5e-4, "patience": 3}
_LSTM = "lstm.settings.LstmSettings"
_TSA = ("tsa_ed.model.TsaEd", "tsa_ed.settings.TsaSettings")
_TSA_TRAINING = {
    "learning_rate": 1e-3,
    "batch_size": 30,
    "captions_per_video": 4,
    "clipping": "value",
    "clip_at": 10.0,
    "patience": 20,
}

MODELS = {
    "tdconved": ModelSpec(*_TDCONVED, {}, _TDCONVED_TRAINING),
    "tdconved-1": ModelSpec(*_TDCONVED, {"convolve": False, "attend": False}, _TDCONVED_TRAINING),
    "tdconved-2": ModelSpec(*_TDCONVED, {"attend": False}, _TDCONVED_TRAINING),
    "tsa-ed": ModelSpec(*_TSA, {}, _TSA_TRAINING, trajectories=True, transitions=True),
    "tsa-ed-flat": ModelSpec(*_TSA, {"merge": False}, _TSA_TRAINING, trajectories=True),
    "tsa-ed-global": ModelSpec(*_TSA, {"attend": False, "merge": False}, _TSA_TRAINING),
    "mp-lstm": ModelSpec("lstm.mp_lstm.MpLstm", _LSTM),
    "s2vt": ModelSpec("lstm.s2vt.S2vt", _LSTM),
    "ta": ModelSpec("lstm.ta.Ta", _LSTM),
}


def model_spec(name: str) -> ModelSpec:
    if name not in MODELS:
        raise InputError(f'no model is called "{name}". Choose from {", ".join(MODELS)}.')
    return MODELS[name]
