"""The three sections of settings that a training reads."""

from collections.abc import Mapping
from dataclasses import asdict, replace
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
    search_defaults = dict(from_run.get("search", spec.search))
    if not train.standardize:  # the model then knows no mean to measure a contrast from
        search_defaults.pop("contrast", None)
    search = config.section("search", SearchSettings, search_defaults)
    search.check_against(train)
    return model, train, search


def first_release_settings(
    spec: ModelSpec, config: Config, inherited: Mapping[str, Mapping[str, Any]] | None, **overrides: Any
) -> dict[str, dict[str, Any]]:
    """What `read_settings` gave otherwise in the first release, for [train] and [search].

    A command that was begun with that release goes on with these.
    """
    if spec.first_training is None:
        return {"train": {}, "search": {}}
    first = replace(spec, training=spec.first_training, search={})
    then, now = (read_settings(each, config, inherited, **overrides)[1:] for each in (first, spec))
    return {
        section: {name: value for name, value in asdict(old).items() if value != getattr(new, name)}
        for section, old, new in zip(("train", "search"), then, now, strict=True)
    }
