"""From settings to variants and back. What is written here decides when work is done again."""

from collections.abc import Mapping
from typing import Any

from ...artifacts.files import digest
from ...artifacts.own_code import Choice, OwnClass
from ...artifacts.variants import Variant
from ...extractors.backbones.table import BACKBONE_VERSION
from ...extractors.video.settings import Sampling
from ...extractors.weights.files import Weights
from ...parsing.dependencies import ParseSettings, pipeline_version
from ..identity import identity
from .table import SECTIONS, STAGES

_LIMITS = ("max_pixels", "max_seconds")  # these refuse a video, and never change a result


def _section_key(settings: Any) -> dict[str, Any]:
    if isinstance(settings, Sampling):  # of its two ways to choose rows, only the one in use counts
        rows = {"frames": settings.frames} if settings.fps is None else {"fps": settings.fps}
        unused = ["centred"] * (settings.fps is not None or settings.frames == "all")
        return rows | identity(settings, "frames", "fps", *unused)
    return identity(settings, *_LIMITS) | {"version": settings.VERSION}


def network_key(
    backbone: Choice, weights: Weights, precision: str, calibration: bytes | None = None
) -> dict[str, Any]:
    key = {"version": BACKBONE_VERSION, "weights": weights.sha256, "precision": precision}
    key |= {"code": backbone.sha256} if isinstance(backbone, OwnClass) else {}
    return key | ({"calibration": digest(calibration)} if calibration else {})


def stage_variant(
    kind: str, sections: Mapping[str, Any], name: str, network: dict[str, Any], hints: dict[str, Any]
) -> Variant:
    """The last three describe the backbone, for the stages in its lineage that need one."""
    stage, settings = STAGES[kind], {}
    if stage.parent:
        settings["parent"] = stage_variant(stage.parent, sections, name, network, hints).identity()
    settings |= {section: _section_key(sections[section]) for section in stage.sections}
    if stage.backbone is None:
        return Variant(kind, kind, settings)
    return Variant(kind, name, settings | {"network": network}, hints)


def transitions_variant(parsing: ParseSettings) -> Variant:
    settings = _section_key(parsing) | {"pipeline_version": pipeline_version(parsing)}
    return Variant("transitions", "transitions", {"parsing": settings})


def settings_of(variant: Variant, limits: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """By section, the settings of a variant's lineage. Only the limits are taken from `limits`."""
    found = {}
    for each in variant.lineage:
        for name in STAGES[each.kind].sections:
            values = {key: value for key, value in each.settings[name].items() if key != "version"}
            given = vars(limits[name]) if limits else {}
            found[name] = SECTIONS[name](**values, **{key: given[key] for key in _LIMITS if key in given})
    return found


def outdated_sections(variant: Variant) -> list[str]:
    """Those whose code would no longer compute just what it did for this variant."""
    current = {name: getattr(kind, "VERSION", None) for name, kind in SECTIONS.items()} | {
        "network": BACKBONE_VERSION
    }
    return [
        name
        for name, values in variant.settings.items()
        if values.get("version")
        not in (current.get(name), *getattr(SECTIONS.get(name), "OLDER_VERSIONS", ()))
    ]
