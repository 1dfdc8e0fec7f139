"""The TOML settings file: a section for each stage, checked against that stage's dataclass."""

import dataclasses
import difflib
import math
import os
import re
import tomllib
import types
import typing
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

from ..artifacts.errors import InputError
from ..parsing.text import read_text

Settings = TypeVar("Settings")
ConfigSource = str | os.PathLike[str] | Mapping[str, Mapping[str, Any]] | None

SECTIONS = (
    *("decode", "sampling", "network", "tracking", "clustering", "tdd", "parsing", "job"),
    *("model", "train", "search"),
)
_PASTED = str.maketrans("\u00a0“”", ' ""')  # what web pages and word processors make of them
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


class Config:
    """Settings by section, from a file or a mapping. Names may be in any letter case."""

    def __init__(self, sections: Mapping[str, Any], origin: str = "settings", text: str = "") -> None:
        self._origin, self._lines = origin, text.splitlines()
        self._sections = self._lowered(sections, None)
        for name, values in self._sections.items():
            if not isinstance(values, Mapping):
                listed = ", ".join(f"[{section}]" for section in SECTIONS)
                raise self._error(None, name, f'"{name}" must stand under a section heading: {listed}')
            if name not in SECTIONS:
                raise self._error(name, None, f"unknown section [{name}]. {_suggest(name, SECTIONS)}")
            self._sections[name] = self._lowered(values, name)

    def _lowered(self, values: Mapping[str, Any], section: str | None) -> dict[str, Any]:
        lowered = {}
        for name, value in values.items():
            if (key := name.lower().replace("-", "_")) in lowered:
                raise self._error(section, key, f'"{key}" is given twice')
            lowered[key] = value
        return lowered

    def section(
        self, name: str, kind: type[Settings], /, defaults: Mapping[str, Any] | None = None, **overrides: Any
    ) -> Settings:
        """The section's settings, laid over `defaults` and under those overrides that are not None."""
        overrides = {key: value for key, value in overrides.items() if value is not None}
        values = dict(defaults or {})
        for key, value in self._sections.get(name, {}).items():
            try:
                values[key] = _checked(kind, key, value)
            except InputError as error:
                raise self._error(name, key, f"[{name}] {error}") from None
        try:
            return kind(**values | {key: _checked(kind, key, value) for key, value in overrides.items()})
        except InputError as error:
            for key in values:
                if key not in overrides and re.search(rf"\b{key}\b", str(error)):
                    raise self._error(name, key, str(error)) from None
            raise

    def _error(self, section: str | None, key: str | None, message: str) -> InputError:
        current = None
        for number, line in enumerate(self._lines, 1):
            line = line.lower().replace("-", "_")
            if heading := re.match(r"\s*\[\s*([^\]\s]+)", line):
                current = heading[1]
            at_key = key and re.match(rf"""\s*["']?{re.escape(key)}["']?\s*=""", line)
            if current == section and (at_key or (heading and key is None)):
                return InputError(f"{self._origin}, line {number}: {message}")
        return InputError(f"{self._origin}: {message}")


def load_config(source: ConfigSource) -> Config:
    if source is None or isinstance(source, Mapping):
        return Config(source or {})
    text = read_text(Path(source))
    return Config(parse_toml(text, str(source)), str(source), text)


def parse_toml(text: str, source: str) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):  # as it stands first, since a value may hold curly quotes
        return tomllib.loads(text)
    try:
        return tomllib.loads(text.translate(_PASTED))
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).partition(" (at ")
        number = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(text.splitlines())
        line = text.split("\n")[number - 1].strip()[:60]
        raise InputError(f"{source}, line {number}: not valid TOML ({cause}): {line}") from None


def from_mapping(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Settings read back from JSON."""
    return kind(**{key: _checked(kind, key, value) for key, value in values.items()})


def _suggest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f'Did you mean "{close[0]}"?' if close else f"The choices are: {', '.join(known)}."


def _checked(kind: Any, key: str, value: Any) -> Any:
    names = [field.name for field in dataclasses.fields(kind)]
    if key not in names:
        raise InputError(f'unknown setting "{key}". {_suggest(key, names)}')
    hint = typing.get_type_hints(kind)[key]
    try:
        return _convert(value, hint)
    except TypeError:
        raise InputError(f"{key} must be {_describe(hint)}, not {value!r}") from None


def _convert(value: Any, hint: Any) -> Any:
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        for option in options:
            try:
                return _convert(value, option)
            except TypeError:
                continue
    elif origin is Literal:
        if value in options:
            return value
    elif origin is tuple:
        if isinstance(value, list | tuple):
            return tuple(_convert(item, options[0]) for item in value)
    elif hint is float:
        # 2 and 2.0 must give the same key.
        if type(value) is not bool and isinstance(value, int | float) and not math.isnan(value):
            return float(value)
    elif type(value) is hint:
        return value
    raise TypeError


def _describe(hint: Any) -> str:
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return " or ".join(f'"{option}"' for option in options)
    if origin is tuple:
        return f"a list, each item {_describe(options[0])}"
    return _TYPE_NAMES.get(hint) or " or ".join(_describe(o) for o in options if o is not types.NoneType)
