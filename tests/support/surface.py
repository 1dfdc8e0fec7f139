"""What programs can rely on, described as JSON: the public names' signatures, and the commands' flags."""

import argparse
import dataclasses
import importlib
import inspect
from contextlib import suppress
from importlib.metadata import entry_points
from unittest import mock

PACKAGES = ("artifacts", "captioners", "captioners.metrics", "extractors", "pipelines", "trajectories")


def _parameters(function):
    return [
        [each.name, each.kind.name, "required" if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def _describe(thing):
    if not isinstance(thing, type):
        return {"parameters": _parameters(thing)}
    if issubclass(thing, Exception):
        return {"members": [base.__name__ for base in thing.__mro__]}
    fields = [each.name for each in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    members = {*fields, *(name for name in dir(thing) if not name.startswith("_"))}
    return {"parameters": _parameters(thing), "members": sorted(members)}


def public_names():
    modules = [importlib.import_module(f"vidcap.{name}") for name in PACKAGES]
    return {
        f"{module.__name__}.{name}": _describe(getattr(module, name))
        for module in modules
        for name in getattr(module, "__all__", ())
    }


def parsers():
    """Each command's parser and each subcommand's, by what a user types."""
    found = {}

    def catch(parser, *_):
        found[parser.prog] = parser
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                found.update({f"{parser.prog} {name}": each for name, each in action.choices.items()})
        raise SystemExit

    catching = dict.fromkeys(("parse_args", "parse_intermixed_args"), catch)
    for entry in entry_points(group="console_scripts"):
        if entry.name.startswith("vidcap-"):
            with mock.patch.multiple(argparse.ArgumentParser, **catching), suppress(SystemExit):
                entry.load()([])
    return found


def flags():
    return {
        f"{command} {name}": {
            "takes": action.nargs,
            "required": action.required,
            "default": str(action.default),
            "choices": sorted(action.choices or ()),
        }
        for command, parser in parsers().items()
        for place, action in [
            *enumerate(each for each in parser._actions if not each.option_strings),
            *((None, each) for each in parser._actions if each.option_strings),
        ]
        for name in action.option_strings or [f"argument {place + 1}"]
    }
