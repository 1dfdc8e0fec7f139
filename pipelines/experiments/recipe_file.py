"""A recipe's TOML file, checked and spread out into one row for each line of its table."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Interval, MinLen, Predicate

from ...artifacts.errors import InputError, require
from ...artifacts.own_code import Choice, parse_choice
from ...artifacts.settings import checked
from ...captioners.models.table import model_spec
from ...parsing.text import read_text
from ..arguments import PathLike
from ..config import TRAINING_SECTIONS, Config, parse_toml
from ..evaluation.score_tables import HEADINGS
from ..training.settings import read_settings
from .names import SHIPPED

Sections = dict[str, dict[str, Any]]
COSTS = {"parameters": "Parameters (M)", "seconds": "Seconds an epoch"}
COLUMNS = HEADINGS | COSTS
_MOST_RUNS = 10_000


@dataclass(frozen=True)
class Row:
    label: str
    model: Choice | None  # None in a row that is only quoted, or is a file of predictions
    features: tuple[Choice, ...]  # empty for the cache's only ones
    tdd: Choice | None
    settings: Sections
    init: str | None  # the label of the row whose runs it starts from
    baseline: str | None  # and of the one that it is compared with
    published: dict[str, float]  # as papers print them
    predictions: Path | None = None


@dataclass(frozen=True)
class RecipeFile:
    name: str
    title: str
    note: str
    seeds: tuple[int, ...]
    columns: tuple[str, ...]
    published_videos: dict[str, int]  # in each split of the data behind the published figures
    settings: Sections  # those of extraction too
    rows: tuple[Row, ...]


_Text = Annotated[str, Predicate(str.strip), "text in quotes"]  # pyright: ignore[reportArgumentType]
_Names = Annotated[_Text | Annotated[list[_Text], MinLen(1)], "a name in quotes, or a list of them"]
_Whole = Annotated[int, Interval(ge=0, lt=2**63)]
_Figure = Annotated[float, Interval(gt=-math.inf, lt=math.inf)]
_Column: Any = Literal[*COLUMNS]  # pyright: ignore[reportInvalidTypeForm]
_Split = Literal["train", "val", "test"]
_SHARED = {
    "features": Annotated[
        _Text | Annotated[list[_Names], MinLen(1)], "a name, a list of names to join, or a list of such lists"
    ],
    "tdd": _Text,
    "baseline": _Text,
    "settings": Annotated[Sections, "sections, as in settings.train.epochs = 10"],
}
_TOP = _SHARED | {
    "title": _Text,
    "note": _Text,
    "seeds": Annotated[list[_Whole], MinLen(1), "a list of whole numbers, such as [0, 1, 2]"],
    "columns": Annotated[list[_Column], MinLen(1), f"a list from {', '.join(COLUMNS)}"],
    "published_videos": Annotated[dict[_Split, _Whole], "counts, as in { train = 1200, test = 670 }"],
    "rows": Annotated[list[dict[str, Any]], MinLen(1), "sections, each under the heading [[rows]]"],
}
_ROW = _SHARED | {
    "label": _Text,
    "model": _Names,
    "init": _Names,
    "predictions": _Text,
    "published": Annotated[dict[_Column, _Figure], f"numbers by name, from {', '.join(COLUMNS)}"],
}


def read_recipe(source: PathLike, overrides: Mapping[str, Mapping[str, Any]] | None = None) -> RecipeFile:
    """`source` is a shipped recipe's name, or a file. `overrides` win over all the settings in it."""
    given = os.fspath(source)
    path = SHIPPED.get(given, Path(given))
    if not path.exists():
        raise InputError(f'"{given}" is neither a file nor a shipped recipe: {", ".join(SHIPPED)}.')
    tables = parse_toml(read_text(path), given)
    with _within(given):
        top = _checked(tables, _TOP)
        require("rows" in top, "it has no [[rows]].")
        seeds = tuple(dict.fromkeys(top.get("seeds", (0, 1, 2))))
        shared = Config(top.get("settings", {})).sections
    overrides = Config(overrides or {}).sections
    rows: dict[str, Row] = {}
    for number, values in enumerate(top["rows"], 1):
        with _within(f"{given}, row {number}"):
            for row in _spread(_checked(values, _ROW), top, shared, rows):
                require(row.label not in rows, f'another row is called "{row.label}". Give each a label.')
                require(len(rows) * len(seeds) < _MOST_RUNS, f"a recipe has at most {_MOST_RUNS:,} runs.")
                rows[row.label] = _completed(row, overrides, path.parent)
    with _within(given):
        for row in rows.values():
            if row.baseline is not None and not getattr(rows.get(row.baseline), "predictions", None):
                _trained_row(row.baseline, rows, "baseline")
    return RecipeFile(
        path.stem,
        top.get("title", path.stem),
        " ".join(top.get("note", "").split()),
        seeds,
        tuple(dict.fromkeys(top.get("columns", ("Bleu_4", "METEOR", "ROUGE_L", "CIDEr")))),
        top.get("published_videos", {}),
        merged(shared, overrides),
        tuple(rows.values()),
    )


def merged(*layers: Mapping[str, Mapping[str, Any]]) -> Sections:
    """Later layers win."""
    sections: Sections = {}
    for layer in layers:
        for name, values in layer.items():
            sections.setdefault(name, {}).update(values)
    return sections


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _checked(values: Mapping[str, Any], hints: Mapping[str, Any]) -> dict[str, Any]:
    result = {}
    for name, value in values.items():
        key = name.lower().replace("-", "_")
        is_section = key in TRAINING_SECTIONS and key not in hints and isinstance(value, dict)
        require(not is_section, f'unknown key "{name}". Write [settings.{key}].')
        require(key not in result, f'"{key}" is given twice')
        result[key] = checked(hints, key, value)
    return result


def _choices(value: Any) -> list[Any]:
    return value if isinstance(value, list) and value else [value]


def _feature_choices(value: Any) -> list[tuple[str, ...]]:
    """A list of names is one choice, of joined features, as on the command line."""
    if value is None:
        return [()]
    is_one = isinstance(value, str) or all(isinstance(each, str) for each in value)
    return [tuple(_choices(each)) for each in ([value] if is_one else value)]


def _trained_row(label: str, rows: Mapping[str, Row], key: str) -> Row:
    trained = {name: row for name, row in rows.items() if row.model}
    where = "an earlier row" if key == "init" else "a row"
    choices = ", ".join(f'"{name}"' for name in trained) or "none"
    require(label in trained, f'{key} = "{label}" must name {where} with a model. There are: {choices}.')
    return trained[label]


def _spread(
    values: Mapping[str, Any], top: Mapping[str, Any], shared: Sections, earlier: Mapping[str, Row]
) -> Iterator[Row]:
    """One row for each combination of the lists in `values`."""
    published = values.get("published", {})
    if "predictions" in values:
        for name in values.keys() - {"predictions", "label", "baseline", "published"}:
            raise InputError(f"a row of predictions is not trained, so leave out its {name}.")
        file, baseline = (
            Path(os.path.expandvars(values["predictions"])),
            values.get("baseline", top.get("baseline")),
        )
        yield Row(values.get("label", file.stem), None, (), None, {}, None, baseline, published, file)
        return
    if "model" not in values and "init" not in values:
        require(
            values.keys() == {"label", "published"} and bool(published),
            "it needs a model, an init or predictions, or else just a label and published figures.",
        )
        yield Row(values["label"], None, (), None, {}, None, None, published)
        return
    own = Config(values.get("settings", {})).sections
    for name in own.keys() - TRAINING_SECTIONS:
        raise InputError(f"settings.{name} is for extraction, so it belongs above the rows.")
    if "init" in values:
        for name in values.keys() & {"model", "features", "tdd"}:
            raise InputError(f"its {name} comes from the row that init names, so leave that out.")
        axes: dict[tuple[str, str], list[Any]] = {("", "init"): _choices(values["init"])}
    else:
        features = _feature_choices(values.get("features", top.get("features")))
        axes = {("", "model"): _choices(values["model"]), ("", "features"): features}
    training = {name: shared[name] for name in TRAINING_SECTIONS if name in shared}
    axes |= {
        (name, key): _choices(value)
        for name, section in merged(training, own).items()
        for key, value in section.items()
        # Those of a row that starts from another are already in that one.
        if "init" not in values or key in own.get(name, {})
    }
    varying = [axis for axis, choices in axes.items() if len(choices) > 1]
    require(not (published and varying), "published figures are of one row, and this is a grid.")
    for combination in itertools.product(*axes.values()):
        chosen = dict(zip(axes, combination, strict=True))
        settings = merged(*({name: {key: value}} for (name, key), value in chosen.items() if name))
        if "init" in values:
            row = _continuation(_trained_row(chosen["", "init"], earlier, "init"), settings)
            first = ("", "init")
        else:
            model, features, tdd = chosen["", "model"], chosen["", "features"], top.get("tdd")
            row = Row("", model, features, values.get("tdd", tdd), settings, None, top.get("baseline"), {})
            first = ("", "model")
        named = varying if "label" in values else list(dict.fromkeys([first, *varying]))
        parts = [_spelled(axis, chosen[axis]) for axis in named]
        if "label" in values:
            parts.insert(len(parts) if row.init else 0, values["label"])
        elif row.init:
            parts.insert(1, "self-critical" if settings.get("train", {}).get("self_critical") else "further")
        baseline = values.get("baseline", row.baseline)
        yield replace(row, label=", ".join(parts), baseline=baseline, published=published)


def _continuation(source: Row, own: Sections) -> Row:
    inherited = merged(source.settings)
    if own.get("train", {}).get("self_critical"):  # which needs a far lower rate, and has its own default
        inherited.get("train", {}).pop("learning_rate", None)
    return replace(source, settings=merged(inherited, own), init=source.label, baseline=source.label)


def _spelled(axis: tuple[str, str], value: Any) -> str:
    section, key = axis
    if not section:
        return "+".join(value) if key == "features" else value
    return f"{key}={str(value).lower() if isinstance(value, bool) else value}"


def _completed(row: Row, overrides: Sections, folder: Path) -> Row:
    """With the overrides laid over its settings, and a user's own files found from the recipe's `folder`."""
    if row.model is None:
        unset = str(row.predictions).startswith(
            "$"
        )  # a variable that is not set, which the message should show
        return (
            row
            if unset or not row.predictions
            else replace(row, predictions=folder / row.predictions.expanduser())
        )
    model, tdd = parse_choice(row.model, folder), row.tdd and parse_choice(row.tdd, folder)
    features = tuple(parse_choice(each, folder) for each in row.features)
    settings = merged(row.settings, {name: overrides.get(name, {}) for name in TRAINING_SECTIONS})
    require("seed" not in settings["train"], "give seeds above the rows, as in seeds = [0, 1, 2].")
    read_settings(model_spec(model), Config(settings), {} if row.init else None)
    return replace(row, model=model, features=features, tdd=tdd, settings=settings)
