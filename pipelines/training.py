"""`train`: from a cache to a run folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..captioners.models.table import model_spec
from ..captioners.settings import SearchSettings, TrainSettings
from ..extractors.devices import worker_devices
from .arguments import PathLike
from .config import ConfigSource, load_config
from .corpus import open_corpus
from .runs import RunFolder


@dataclass(frozen=True)
class Trained:
    """Scores have COCO's keys and scale, and are empty for a split with no video."""

    run: Path
    epochs: int  # that were run
    best_epoch: int  # whose weights were kept, from 1
    val: dict[str, float]
    test: dict[str, float]
    predictions: dict[str, str]  # for the test videos, by id


def train(
    cache: PathLike,
    *,
    model: str = "tdconved",
    out: PathLike,
    features: str | Sequence[str] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    config: ConfigSource = None,
    tdd: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    meteor: bool = True,
    overwrite: bool = False,
) -> Trained:
    """Train a captioner on a cache, score its best epoch, and write the run folder `out`.

    Several `features` are concatenated. `config` is a TOML file or a mapping, with the sections
    model, train and search; the other arguments override it. An interrupted run continues where it
    stopped, and a finished one is replaced only with `overwrite`. Raises `VidcapError`.
    """
    spec, sections = model_spec(model), load_config(config)
    model_settings = sections.section("model", spec.settings_class)
    overrides = {"epochs": epochs, "seed": seed, "device": device, "precision": precision}
    settings = sections.section("train", TrainSettings, defaults=spec.training, **overrides)
    search = sections.section("search", SearchSettings)
    (chosen_device,) = worker_devices(settings.device, 1)
    folder = RunFolder(out)
    folder.check_free(overwrite)
    corpus = open_corpus(
        cache, features, trajectories=spec.trajectories, transitions=spec.transitions, tdd=tdd
    )

    # Only now, so that a mistake above is reported without the seconds that torch takes to load.
    from .fitting import Fitting

    fitting = Fitting(corpus, model, model_settings, settings, search, chosen_device)
    with folder.claimed(overwrite):
        metrics, predictions = fitting.run(folder, overwrite=overwrite, meteor=meteor)
    return Trained(
        folder.path,
        len(metrics["epochs"]),
        metrics["best_epoch"],
        metrics["val"],
        metrics["test"],
        predictions,
    )
