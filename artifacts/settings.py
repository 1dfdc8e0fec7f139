"""Checking settings against their type annotations, with pydantic.

An annotation may carry an `Interval`, or a sentence that says what is wanted. Both shape the error.
"""

import json
import math
import types
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from annotated_types import Interval

from .errors import InputError, did_you_mean

Count = Annotated[int, Interval(ge=1)]
Width = Annotated[int, Interval(ge=1, le=8192)]
Share = Annotated[float, Interval(ge=0, lt=1)]
Factor = Annotated[float, Interval(ge=0, le=100)]
Positive = Annotated[float, Interval(gt=0, lt=math.inf)]
Limit = Annotated[float, Interval(gt=0)]  # infinity lifts it

Section = TypeVar("Section")
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}
_BOUND_NAMES = {"ge": "at least", "gt": "above", "le": "at most", "lt": "under"}


class Settings:
    """The base of a frozen dataclass that checks its fields when it is made. Raises `InputError`."""

    def __post_init__(self) -> None:
        for each in fields(self):  # pyright: ignore[reportArgumentType]
            value = getattr(self, each.name)
            # Defaults are spared, so that most workers never pay for importing pydantic.
            if type(value) is not type(each.default) or value != each.default:
                object.__setattr__(self, each.name, checked(hints_of(type(self)), each.name, value, lax=True))


@cache
def hints_of(kind: type[Any]) -> dict[str, Any]:
    """The annotation of each field of a dataclass."""
    hints = get_type_hints(kind, include_extras=True)
    return {each.name: hints[each.name] for each in fields(kind)}


def from_mapping(kind: type[Section], values: Mapping[str, Any]) -> Section:
    return kind(**{key: checked(hints_of(kind), key, value) for key, value in values.items()})


def checked(hints: Mapping[str, Any], key: str, value: Any, *, lax: bool = False) -> Any:
    """The value in its annotated type: 2 becomes 2.0, and a list a tuple. With `lax`, 1 is true too."""
    from pydantic import TypeAdapter, ValidationError

    if key not in hints:
        advice = did_you_mean(key, hints) or f" The choices are: {', '.join(hints) or 'none'}."
        raise InputError(f'unknown setting "{key}".{advice}')
    adapter = TypeAdapter(hints[key])
    try:
        return (
            adapter.validate_python(value) if lax else adapter.validate_json(json.dumps(value), strict=True)
        )
    except (ValidationError, TypeError) as error:
        kind = error.errors()[0]["type"] if isinstance(error, ValidationError) else ""
        wanted = _wanted(hints[key], out_of_range=kind.startswith(("greater_than", "less_than")))
        raise InputError(f"{key} must be {wanted}, not {value!r:.60}") from None


def _wanted(hint: Any, *, out_of_range: bool) -> str:
    origin, options = get_origin(hint), get_args(hint)
    if origin is Annotated:
        base, *_, last = options
        if isinstance(last, Interval) and out_of_range:
            return _range(last)
        return last if isinstance(last, str) else _wanted(base, out_of_range=False)
    if origin in (Union, types.UnionType):
        given = (each for each in options if each is not types.NoneType)
        return " or ".join(_wanted(each, out_of_range=out_of_range) for each in given)
    if origin is Literal:
        return " or ".join(map(json.dumps, options))
    return _TYPE_NAMES.get(hint) or f"of the type {hint}"


def _range(interval: Interval) -> str:
    if interval.ge is not None and interval.le is not None:
        return f"from {interval.ge} to {interval.le}"
    bounds = ((words, getattr(interval, name)) for name, words in _BOUND_NAMES.items())
    return " and ".join(
        "finite" if at == math.inf else f"{words} {at}" for words, at in bounds if at is not None
    )
