"""`train`: from a cache to a run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from ...artifacts.cache import Cache
from ...artifacts.errors import require, require_extra
from ...artifacts.own_code import Choice, blaming, name_of, parse_choice
from ...captioners.models.table import model_spec
from ...captioners.settings import SearchSettings, TrainSettings
from ...extractors.devices import worker_devices
from ..arguments import PathLike
from ..config import ConfigSource, load_config
from ..console import note
from ..dataset.corpus import open_corpus
from ..dataset.inputs import language_features
from ..runs.folder import RunFolder
from ..runs.weights import WeightFinder
from ..workers.resources import announce_device
from .settings import first_release_settings, read_settings
from .warm_start import WarmStart

_Section = TypeVar("_Section", TrainSettings, SearchSettings)


@dataclass(frozen=True)
class Trained:
    """Scores have COCO's keys and scale, and are empty for a split with no video."""

    run: Path
    model: str
    epochs: int  # that were run
    best_epoch: int  # whose weights were kept, from 1; 0 if self-critical training did not beat its start
    val: dict[str, float]
    test: dict[str, float]
    predictions: dict[str, str]  # for the test videos, by id


def train(
    cache: PathLike,
    *,
    model: Choice | None = None,
    out: PathLike,
    features: Choice | Sequence[Choice] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    config: ConfigSource = None,
    tdd: Choice | None = None,
    device: str | None = None,
    precision: str | None = None,
    init: PathLike | None = None,
    self_critical: bool | None = None,
    meteor: bool = True,
    tensorboard: bool = False,
    overwrite: bool = False,
    weights: Mapping[str, PathLike] | None = None,
) -> Trained:
    """Train a captioner on a cache, score its best epoch, and write the run folder `out`.

    Each argument is the flag of `vidcap-train` of the same name, and None stands for a flag not given.
    model: one of ours by name (by default tdconved), or FILE.py:Class.
    features: several are concatenated. meteor: False is `--no-meteor`.
    config: a TOML file or a mapping, with the sections model, train and search. Other arguments override it.
    init: a run to start from, whose model, sizes and features become the defaults.
    weights: for `vlm`, from its backbone's name to the model's folder, if that has moved since extraction.

    An interrupted run continues where it stopped, and a finished one is replaced only with `overwrite`.
    Raises `VidcapError`.
    """
    model = None if model is None else parse_choice(model)
    finder = WeightFinder(weights or {}, cache)
    sections, start = load_config(config), None if init is None else WarmStart(init, model, finder)
    model = start.about.model if start else "tdconved" if model is None else model
    spec = model_spec(model)
    flags = {"epochs": epochs, "seed": seed, "device": device, "precision": precision}
    flags, inherited = flags | {"self_critical": self_critical}, start and start.inherited()
    _, asked, _ = read_settings(spec, sections, inherited, **flags)
    fixed = start.fixed(asked) if start else {}
    model_settings, settings, search = read_settings(spec, sections, inherited, **flags, **fixed)
    if tensorboard:
        require_extra("tensorboard", "tensorboard", "--tensorboard")
    (chosen_device,) = worker_devices(settings.device, 1)
    if_changed = "To train with it as it is, choose another --out or add --overwrite."
    folder = RunFolder(out, model, if_changed, finder)
    folder.check_free(overwrite)
    if start:
        its_features, its_tdd = start.input_names(cache)
        features, tdd = features or its_features, tdd or its_tdd
    if spec.pretrained:
        features = language_features(Cache.open(cache), features).label
    corpus = open_corpus(
        cache, features, trajectories=spec.trajectories, transitions=spec.transitions, tdd=tdd
    )
    require(spec.pretrained or not weights, f"--weights serves a pretrained model, and {model} is not one.")
    finder.check_names(corpus.inputs.spec.features)
    if start:
        start.check_inputs(corpus.inputs)
        start.check_splits(corpus.splits)

    # Only now, so that a mistake above is reported without the seconds that torch takes to load.
    from .fitting import Fitting

    announce_device(settings.device, chosen_device)
    if folder.has_checkpoint and not overwrite:
        begun, first = folder.read_checkpoint()[0], first_release_settings(spec, sections, inherited, **flags)
        settings = _as_begun(
            settings, begun.train, first["train"] | {name: getattr(asked, name) for name in fixed}
        )
        search = _as_begun(search, begun.search, first["search"])

    with blaming(model):
        fitting = Fitting(corpus, model, model_settings, settings, search, chosen_device, start, finder)
        with folder.claimed(overwrite):
            metrics, predictions = fitting.run(
                folder, overwrite=overwrite, meteor=meteor, tensorboard=tensorboard
            )
    return Trained(
        folder.path,
        name_of(model),
        len(metrics["epochs"]),
        metrics["best_epoch"],
        metrics["val"],
        metrics["test"],
        predictions,
    )


def _as_begun(settings: _Section, recorded: _Section, earlier_defaults: Mapping[str, Any]) -> _Section:
    """An unfinished run keeps the defaults that have changed since it began."""
    kept = {name: value for name, value in earlier_defaults.items() if getattr(recorded, name) == value}
    if kept:
        note(f"The run goes on with the values that it began with for {', '.join(kept)}.")
    return replace(settings, **kept)
