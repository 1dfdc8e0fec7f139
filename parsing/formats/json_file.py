"""JSON and JSON Lines, with numbers kept as they were written and faults traced to their lines."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...artifacts.errors import InputError
from ..text import error_at
from ..wording import quoted
from .columns import CaptionOptions, plain_name

Place = Sequence[str | int]  # the keys and positions that lead to a value
_START = re.compile(r"""\s*(?:\{\s*["'}]|\[\s*(?:["'{\[\]]|\d+\s*(?:,|\]\s*$)))""")
_GAP = re.compile(r"[\s,:]*")
_SPACE = re.compile(r"\s*")


class Number(str):
    """A JSON number's own digits, so that the id 1E5 is not 100000.0."""

    __slots__ = ()


class _Repeated(Exception):
    """An object has this key twice."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):  # the json module would keep the last, and lose captions
        seen = set()
        raise _Repeated(next(key for key, _ in pairs if key in seen or seen.add(key)))
    return values


# pandas writes NaN for an empty cell. Without `strict`, a caption may hold a raw tab.
_DECODER = json.JSONDecoder(
    parse_int=Number,
    parse_float=Number,
    parse_constant=lambda _: None,
    object_pairs_hook=_object,
    strict=False,
)


def looks_like_json(text: str, path: Path) -> bool:
    # A broken file that is named as JSON must not pass for `id caption` lines.
    named = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return bool(
        _START.match(text) or (named and re.search(r'^\s*[\[{]|[\[{]\s*"', text[:2000], re.MULTILINE))
    )


def _skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    return match.end() if (match := pattern.match(text, offset)) else offset


class JsonFile:
    """`value` is the file's one value, or the list of them if it holds several, as JSON Lines does."""

    def __init__(self, text: str, path: Path, options: CaptionOptions, ids_only: bool) -> None:
        self.path, self.options, self.ids_only = path, options, ids_only
        self.used_options: set[str] = set()
        self._text = text
        values, offset = [], _skip(_SPACE, text, 0)
        try:
            while offset < len(text):
                value, end = _DECODER.raw_decode(text, offset)
                values.append(value)
                offset = _skip(_SPACE, text, end)
        except json.JSONDecodeError as error:
            near = text[max(error.pos - 20, text.rfind("\n", 0, error.pos) + 1) : error.pos + 20]
            where = "at the end of the file" if error.pos >= len(text.rstrip()) else f"near {near.strip()!r}"
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            if text[error.pos : error.pos + 1] in ("]", "}") and text[: error.pos].rstrip().endswith(","):
                cause = "a comma with nothing after it"
            raise error_at(path, error.lineno, f"not valid JSON ({cause}) {where}.") from None
        except _Repeated as error:
            raise self._repeated(str(error), offset) from None
        except RecursionError:
            raise error_at(path, None, "its JSON is nested too deeply.") from None
        self._several = len(values) > 1
        self.value: Any = values if self._several else values[0]

    def section(self, name: str, kind: type | tuple[type, ...] = list) -> str | None:
        """The top-level key with this name, in any letter case, if its value is of that kind."""
        if isinstance(self.value, dict) and len(self.value) < 50:  # more keys than that are ids
            for key, value in self.value.items():
                if plain_name(key) == name and isinstance(value, kind):
                    return key
        return None

    def error(self, place: Place, cause: str) -> InputError:
        """Lines are found only now, by walking the text again, so that good files load at full speed."""
        text, offset = self._text, _skip(_SPACE, self._text, 0)
        for depth, step in enumerate(place):
            if depth or not self._several:
                offset = _skip(_SPACE, text, offset + 1)
            if isinstance(step, int):
                for _ in range(step):
                    offset = self._next(offset)[1]
                continue
            while True:
                key, offset = self._next(offset)
                if key == step:
                    break
                offset = self._next(offset)[1]
        return error_at(self.path, text.count("\n", 0, offset) + 1, cause)

    def _next(self, offset: int) -> tuple[Any, int]:
        value, end = _DECODER.raw_decode(self._text, offset)
        return value, _skip(_GAP, self._text, end)

    def _repeated(self, key: str, start: int) -> InputError:
        keys: list[set[str]] = []
        line = None
        for token in re.compile(r'[{}]|("(?:[^"\\]|\\.)*")(\s*:)?').finditer(self._text, start):
            if token[0] == "{":
                keys.append(set())
            elif token[0] == "}":
                keys.pop()
            elif token[2]:
                if (name := _DECODER.decode(token[1])) == key and name in keys[-1]:
                    line = self._text.count("\n", 0, token.start()) + 1
                    break
                keys[-1].add(name)
        return error_at(self.path, line, f"the key {quoted(key)} is given twice. Put its values in one list.")
