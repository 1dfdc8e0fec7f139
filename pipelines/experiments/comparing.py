"""`train_recipe`: from a cache and a recipe to runs and their table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...artifacts.cache import MARKER, Cache
from ...artifacts.errors import require, require_extra
from ...artifacts.files import write_atomically
from ...artifacts.own_code import parse_choice
from ...captioners.settings import TrainSettings
from ...extractors.devices import worker_devices
from ..arguments import PathLike, choices, choose_cluster
from ..config import Config, ConfigSource, load_config
from ..workers.settings import JobSettings
from . import formats
from .given import read_given
from .plan import plan_rows
from .recipe_file import RecipeFile, merged, read_recipe
from .results import Line, add_meteor, make_table
from .running import run_missing

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Compared:
    """What `train_recipe` found. `text` is the table for a terminal, and `files` hold it in other formats."""

    lines: list[Line]
    text: str
    files: list[Path]
    failed: dict[Path, str]  # from run folder to cause


def train_recipe(
    cache: PathLike,
    recipe: PathLike,
    *,
    out: PathLike = "runs",
    split: str = "test",
    features: str | Sequence[str] | None = None,
    tdd: str | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    config: ConfigSource = None,
    device: str | None = None,
    precision: str | None = None,
    meteor: bool = True,
    tensorboard: bool = False,
    workers: int | None = None,
    scheduler: PathLike | None = None,
    client: "Client | None" = None,
) -> Compared:
    """Train the runs of a recipe, by name or file, that `out` lacks, and write the table of one split.

    `config`, `epochs`, `device` and `precision` override every row's settings, and `seed` the recipe's
    seeds. `features` and `tdd` serve the rows that name none. Unusable input raises `InputError` before
    any training. A run that fails does not: see `Compared.failed`.
    """
    require(split in ("val", "test"), f"the table's split must be val or test, not {split!r}")
    cluster = choose_cluster(scheduler, client, workers)
    flags = {"epochs": epochs, "device": device, "precision": precision}
    Config({}).section("train", TrainSettings, seed=seed, **flags)
    given: Mapping[str, Any] = {key: value for key, value in flags.items() if value is not None}
    read = _with_inputs(
        read_recipe(recipe, merged(load_config(config).sections, {"train": given})), features, tdd
    )
    job = Config(read.settings, os.fspath(recipe)).section("job", JobSettings, workers=workers)

    root, folder = Cache.open(cache).root, Path(out)
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file. --out names a folder for the runs.")
    require(not (folder / MARKER).exists(), f"{folder} is a cache. --out names a folder for the runs.")
    planned = plan_rows(read, root, folder, split, read.seeds if seed is None else [seed])
    for label, each in planned.items():
        require(bool(each.data.references), f'"{label}" has no {split} video to be scored on.')
        if cluster is None:
            worker_devices(each.row.settings["train"].get("device", "auto"), 1)
    if tensorboard and cluster is None:
        require_extra("tensorboard", "tensorboard", "--tensorboard")

    files_given = read_given(read, planned, split)

    (folder / "tables").mkdir(parents=True, exist_ok=True)
    failed = run_missing(
        [run for each in planned.values() for run in each.runs],
        {"meteor": meteor, "tensorboard": tensorboard},
        workers=job.workers,
        threads=job.threads,
        cluster=cluster,
    )
    if meteor:
        add_meteor(planned.values(), split)
    table = make_table(read, planned, split, files_given.values(), meteor)
    contents = {
        "md": formats.markdown(table).encode(),
        "csv": formats.csv(table),
        "tex": formats.latex(table).encode(),
    }
    files = [folder / "tables" / f"{read.name}-{split}.{suffix}" for suffix in contents]
    for path, data in zip(files, contents.values(), strict=True):
        write_atomically(path, data)
    return Compared(table.lines, formats.terminal(table), files, failed)


def _with_inputs(recipe: RecipeFile, features: str | Sequence[str] | None, tdd: str | None) -> RecipeFile:
    require(
        not features or any(row.model and not row.features for row in recipe.rows),
        "--features is for rows that name none, and every row of this recipe names its own.",
    )
    names = tuple(choices(features))
    rows = (
        replace(row, features=row.features or names, tdd=row.tdd or (tdd and parse_choice(tdd)))
        for row in recipe.rows
    )
    return replace(recipe, rows=tuple(rows))
