"""How a run's inputs were made: all that it takes to make them again from a raw video."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from ...artifacts.cache import Cache
from ...artifacts.variants import Variant
from ..stages.calibrations import read_calibration

Recipe = dict[str, Any]


def make_recipe(cache: Cache, features: Sequence[Variant], tdd: Variant | None) -> Recipe:
    networks = [variant.settings.get("network", {}) for variant in (*features, tdd) if variant]
    hashes = sorted({network["calibration"] for network in networks if "calibration" in network})
    return {
        "features": [variant.identity() for variant in features],
        "tdd": tdd and tdd.identity(),
        "calibrations": [base64.b64encode(read_calibration(cache, sha256)).decode() for sha256 in hashes],
    }


def recipe_variants(recipe: Mapping[str, Any]) -> tuple[list[Variant], Variant | None]:
    return [Variant(**each) for each in recipe["features"]], recipe["tdd"] and Variant(**recipe["tdd"])


def recipe_calibrations(recipe: Mapping[str, Any]) -> list[bytes]:
    return [base64.b64decode(text) for text in recipe["calibrations"]]
