"""The three sections of settings that a training reads."""

from collections.abc import Mapping
from typing import Any

from ...artifacts.errors import require
from ...captioners.models.table import ModelSpec
from ...captioners.settings import SELF_CRITICAL_DEFAULTS, SearchSettings, TrainSettings
from ..config import Config


def read_settings(
    spec: ModelSpec, config: Config, inherited: Mapping[str, Mapping[str, Any]] | None, **overrides: Any
) -> tuple[Any, TrainSettings, SearchSettings]:
    """`inherited` holds defaults by section if training starts from a run. `overrides` are of [train]."""
    from_run = inherited or {}
    model = config.section("model", spec.settings_class, from_run.get("model"))
    defaults = {**spec.training, **from_run.get("train", {})}
    train = config.section("train", TrainSettings, defaults, **overrides)
    require(
        not (train.by_character and spec.transitions),
        "transitions count words, so by_character cannot go with this model. Put spaces in the captions.",
    )
    if train.self_critical:
        require(
            inherited is not None,
            "self-critical training starts from a trained model. Name its run with --init, "
            "or in a recipe its row with init.",
        )
        train = config.section("train", TrainSettings, defaults | SELF_CRITICAL_DEFAULTS, **overrides)
    return model, train, config.section("search", SearchSettings, from_run.get("search", spec.search))
