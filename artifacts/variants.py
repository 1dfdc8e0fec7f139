"""Variants: the artifacts that one stage made with one choice of settings."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .errors import InputError, require
from .files import digest
from .own_code import Choice, OwnClass

FEATURE_KINDS: tuple[str, ...] = ("features", "imported")


@dataclass(frozen=True, eq=False)
class Variant:
    """`settings` holds all that affects the result, with the variant it derives from under "parent"."""

    kind: str  # a stage, "imported" or "transitions"
    name: str
    settings: dict[str, Any]
    hints: dict[str, Any] = field(default_factory=dict)  # such as where the weights were; not in the key

    @cached_property
    def key(self) -> str:
        return digest(json.dumps([self.kind, self.name, self.settings], sort_keys=True).encode())[:16]

    @property
    def label(self) -> str:
        return f"{self.name}@{self.key[:8]}"

    @property
    def parent(self) -> "Variant":
        return Variant(**self.settings["parent"])

    @property
    def lineage(self) -> list["Variant"]:
        """Those that it derives from, the furthest first, and then itself."""
        return [*self.parent.lineage, self] if "parent" in self.settings else [self]

    @property
    def code(self) -> str | None:
        """The SHA-256 of the user's file, if its backbone is a class of their own."""
        return self.settings.get("network", {}).get("code")

    def identity(self) -> dict[str, Any]:
        """The arguments that make this variant again, without the hints."""
        return {"kind": self.kind, "name": self.name, "settings": self.settings}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variant) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


def choose(variants: Iterable[Variant], name: Choice, what: str) -> Variant:
    """The one variant that `NAME`, `NAME@TAG` or a user's class means. `what` names the kind in messages."""
    variants = list(variants)
    typed = name.typed if isinstance(name, OwnClass) else name
    matches = [variant for variant in variants if typed in (variant.name, variant.label)]
    if isinstance(name, OwnClass) and not matches:
        matches = [each for each in variants if (each.name, each.code) == (name.name, name.sha256)]
        require(bool(matches), f"the cache has no {what} of {name} as that file is now. Extract them first.")
    if not matches:
        present = ", ".join(variant.label for variant in variants) or "none"
        raise InputError(f'the cache has no {what} named "{name}". It has: {present}.')
    if len(matches := newest(matches)) > 1:
        raise InputError(f'"{name}" has {len(matches)} variants. Name one of them:\n{contrast(matches)}')
    return matches[0]


def newest(variants: Iterable[Variant]) -> list[Variant]:
    """Of variants that differ only in their stages' versions, the latest."""
    latest: dict[str, tuple[int, Variant]] = {}
    for variant in variants:
        flat = _flatten(variant.settings)
        versions = sum(flat.pop(name) for name in list(flat) if name.endswith(".version"))
        rest = json.dumps([variant.kind, variant.name, flat], sort_keys=True)
        latest[rest] = max(latest.get(rest, (-1, variant)), (versions, variant), key=lambda each: each[0])
    return [variant for _, variant in latest.values()]


def contrast(variants: list[Variant]) -> str:
    """A line for each variant, with the settings in which they differ."""
    flat = [_flatten(variant.settings) for variant in variants]
    names = sorted({name for one in flat for other in flat for name in one if one[name] != other.get(name)})
    return "\n".join(
        f"  {variant.label}  " + ", ".join(f"{name} {str(settings.get(name))[:16]}" for name in names)
        for variant, settings in zip(variants, flat, strict=True)
    )


def _flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in settings.items():
        if name == "parent":
            flat |= _flatten(value["settings"], prefix)
        elif isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
