"""The TOML settings file: a section for each stage, checked against that stage's dataclass."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..artifacts.errors import InputError, did_you_mean, require
from ..artifacts.settings import Section, checked, hints_of
from ..parsing.text import read_text
from .stages import table

ConfigSource = str | os.PathLike[str] | Mapping[str, Mapping[str, Any]] | None

TRAINING_SECTIONS = ("model", "train", "search")
SECTIONS = (*table.SECTIONS, "shots", "job", *TRAINING_SECTIONS)
_LONGEST_FILE = 1_000_000
_EXCESSIVE = re.compile(r"(?<!\w)[0-9]\w{200}|(?:\.[\w\s\"'-]{1,9}){100}")
_PASTED = str.maketrans("\u00a0“”", ' ""')  # what web pages and word processors make of them


class Config:
    """Settings by section, from a file or a mapping. Names may be in any letter case."""

    def __init__(self, sections: Mapping[str, Any], origin: str = "settings", text: str = "") -> None:
        self._origin, self._lines = origin, text.splitlines()
        self.sections = self._lowered(sections, None)
        for name, values in self.sections.items():
            if not isinstance(values, Mapping):
                listed = ", ".join(f"[{section}]" for section in SECTIONS)
                raise self._error(None, name, f'"{name}" must stand under a section heading: {listed}')
            if name not in SECTIONS:
                advice = did_you_mean(name, SECTIONS) or f" The choices are: {', '.join(SECTIONS)}."
                raise self._error(name, None, f"unknown section [{name}].{advice}")
            self.sections[name] = self._lowered(values, name)

    def _lowered(self, values: Mapping[str, Any], section: str | None) -> dict[str, Any]:
        lowered = {}
        for name, value in values.items():
            if (key := name.lower().replace("-", "_")) in lowered:
                raise self._error(section, key, f'"{key}" is given twice')
            lowered[key] = value
        return lowered

    def section(
        self, name: str, kind: type[Section], /, defaults: Mapping[str, Any] | None = None, **overrides: Any
    ) -> Section:
        """The section's settings, laid over `defaults` and under those overrides that are not None."""
        overrides = {key: value for key, value in overrides.items() if value is not None}
        values = dict(defaults or {})
        for key, value in self.sections.get(name, {}).items():
            try:
                if key not in overrides:
                    values[key] = checked(hints_of(kind), key, value)
            except InputError as error:
                raise self._error(name, key, f"[{name}] {error}") from None
        values |= {key: checked(hints_of(kind), key, value) for key, value in overrides.items()}
        try:
            return kind(**values)
        except InputError as error:  # settings that are each in order, but not together
            named = (key for key in self.sections.get(name, {}) if re.search(rf"\b{key}\b", str(error)))
            raise self._error(name, next(named, None), str(error)) from None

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
    require(
        len(text) <= _LONGEST_FILE, f"{source} is over {_LONGEST_FILE:,} characters long, which is the limit."
    )
    if odd := _EXCESSIVE.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        raise InputError(f"{source}, line {line}: a number or a dotted name is too long.")
    try:
        return _parse_toml(text, source)
    except RecursionError:
        raise InputError(f"{source}: its values are nested too deeply.") from None


def _parse_toml(text: str, source: str) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):  # as it stands first, since a value may hold curly quotes
        return tomllib.loads(text)
    try:
        return tomllib.loads(text.translate(_PASTED))
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).partition(" (at ")
        number = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(text.splitlines())
        line = text.split("\n")[number - 1].strip()[:60]
        raise InputError(f"{source}, line {number}: not valid TOML ({cause}): {line}") from None
