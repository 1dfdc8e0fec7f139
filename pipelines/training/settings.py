"""The three sections of settings that a training reads."""

from collections.abc import Mapping
from typing import Any

from ...artifacts.errors import require
from ...captioners.models.table import ModelSpec
from ...captioners.settings import SELF_CRITICAL_DEFAULTS, SearchSettings, TrainSettings
from ..config import Config


def read_settings(
    spec: ModelSpec,
    config: Config,
    *,
    initialised: bool,
    inherited: Mapping[str, Mapping[str, Any]] | None = None,
    **overrides: Any,
) -> tuple[Any, TrainSettings, SearchSettings]:
    """`inherited` holds defaults by section, from the run that training starts from. `overrides`: [train]."""
    inherited = inherited or {}
    model = config.section("model", spec.settings_class, defaults=inherited.get("model"))
    defaults = {**spec.training, **inherited.get("train", {})}
    train = config.section("train", TrainSettings, defaults=defaults, **overrides)
    if train.self_critical:
        require(
            initialised,
            "self-critical training starts from a trained model. Name its run with --init, "
            "or in a recipe its row with init.",
        )
        train = config.section(
            "train", TrainSettings, defaults=defaults | SELF_CRITICAL_DEFAULTS, **overrides
        )
    return model, train, config.section("search", SearchSettings, defaults=inherited.get("search"))
