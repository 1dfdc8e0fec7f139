"""How a run's inputs were made: all that it takes to make them again from a raw video."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ...artifacts.errors import require
from ...artifacts.variants import Variant
from ...extractors.video.settings import DecodeSettings
from ..stages.keys import settings_of


@dataclass(frozen=True)
class InputSpec:
    features: Sequence[Variant]
    tdd: Variant | None = None
    calibrations: Sequence[bytes] = field(
        default=(), compare=False
    )  # for int8; the variants hold their hashes

    @property
    def variants(self) -> list[Variant]:
        """Those that a model reads."""
        return [each for each in (*self.features, self.tdd) if each]

    @property
    def lineage(self) -> list[Variant]:
        """Those too, each after the one that it derives from."""
        return list(dict.fromkeys(each for variant in self.variants for each in variant.lineage))

    def decode_settings(self) -> DecodeSettings:
        """Those that give the frames which the tracks, or else the features, were made from."""
        variant = next(
            (each for each in (self.tdd, *self.features) if each and each.kind != "imported"), None
        )
        return settings_of(variant)["decode"] if variant else DecodeSettings()

    def to_json(self) -> dict[str, Any]:
        return {
            "features": [variant.identity() for variant in self.features],
            "tdd": self.tdd and self.tdd.identity(),
            "calibrations": [base64.b64encode(each).decode() for each in self.calibrations],
        }

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        features, tdd = (
            [Variant(**each) for each in values["features"]],
            values["tdd"] and Variant(**values["tdd"]),
        )
        require(bool(features), "it names no features")
        for variant in (*features, *[tdd] * bool(tdd)):  # so that an edited one fails here, and not in use
            if variant.kind != "imported":
                settings_of(variant)
                require(
                    all(type(variant.settings["network"][name]) is str for name in ("weights", "precision")),
                    "it names no weights",
                )
            require(type(variant.name) is str, "its features have no name")
        return cls(features, tdd, [base64.b64decode(text) for text in values["calibrations"]])
