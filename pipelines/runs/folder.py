"""The run folder. Nothing in it is pickled, and it names no path that captioning needs."""

import dataclasses
import fcntl
import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from safetensors import SafetensorError, safe_open

from ...artifacts.cache import MARKER
from ...artifacts.errors import InputError, VidcapError
from ...artifacts.files import TEMPORARY_SUFFIX, atomic_path, is_abandoned, write_atomically
from ...captioners.models.table import model_spec
from ...captioners.settings import SearchSettings, Sizes, TrainSettings
from ...captioners.training.epochs import Epoch
from ...parsing.vocabulary import Vocabulary
from ..arguments import PathLike
from ..config import from_mapping
from ..dataset.input_spec import Recipe, recipe_calibrations, recipe_variants

if TYPE_CHECKING:
    from torch import Tensor

FORMAT = 1
DESCRIPTION = "run.json"  # written last: a run that has it is finished
WEIGHTS, VOCABULARY, CHECKPOINT = "weights.safetensors", "vocabulary.json", "checkpoint.safetensors"
METRICS, SPLIT, REPORT = "metrics.json", "split.json", "report.html"
TENSORBOARD = "tensorboard"
PREDICTIONS = {"val": "predictions-val.json", "test": "predictions-test.json"}
_RESULTS = (WEIGHTS, VOCABULARY, METRICS, SPLIT, REPORT, *PREDICTIONS.values())


@dataclass(frozen=True)
class Description:
    """What a model is, and how it was trained."""

    model: str
    settings: Any  # the model's own dataclass
    train: TrainSettings
    search: SearchSettings
    sizes: Sizes
    vocabulary: Vocabulary
    recipe: Recipe  # how its inputs were extracted
    data: str  # a hash of the captions, split and features
    init: str | None = None  # and of the weights that it started from, if it did

    def to_json(self) -> dict[str, Any]:
        """All but the vocabulary."""
        sections = {"model": self.settings, "train": self.train, "search": self.search}
        return {
            "format": FORMAT,
            "model": self.model,
            "settings": {name: dataclasses.asdict(each) for name, each in sections.items()},
            "sizes": dataclasses.asdict(self.sizes),
            "recipe": self.recipe,
            "data": self.data,
            "init": self.init,
        }

    @classmethod
    def from_json(cls, values: Mapping[str, Any], words: Sequence[str]) -> Self:
        sizes, vocabulary, sections = (
            from_mapping(Sizes, values["sizes"]),
            Vocabulary(words),
            values["settings"],
        )
        if len(vocabulary) != sizes.vocabulary or not all(isinstance(word, str) for word in words):
            raise ValueError(f"{VOCABULARY} is not this model's")
        # Read now, so that damage is reported as this file's.
        recipe_variants(values["recipe"])
        recipe_calibrations(values["recipe"])
        return cls(
            values["model"],
            from_mapping(model_spec(values["model"]).settings_class, sections["model"]),
            from_mapping(TrainSettings, sections["train"]),
            from_mapping(SearchSettings, sections["search"]),
            sizes,
            vocabulary,
            values["recipe"],
            values["data"],
            values.get("init"),
        )

    def differences(self, other: "Description") -> list[str]:
        """What keeps this training from being a continuation of the other."""
        if self.model != other.model:
            return [f"the model was {other.model}"]
        free = ("epochs", "patience", "device", "memory_megabytes")
        before = other.to_json()["settings"]
        changes = [
            f"{name} was {before[section][name]}"
            for section, values in self.to_json()["settings"].items()
            for name, value in values.items()
            if name not in free and value != before[section][name]
        ]
        if self.init != other.init:
            changes.append("--init gave other weights" if other.init else "there was no --init")
        if recipe_variants(self.recipe) != recipe_variants(other.recipe):
            return [*changes, "other features were used"]
        if not changes and (self.data, self.sizes) != (other.data, other.sizes):
            return ["the captions, split or features were different"]
        return changes


class RunFolder:
    """Only the files named above are ever touched, so a log may lie beside them."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    @property
    def finished(self) -> bool:
        return (self.path / DESCRIPTION).is_file()

    @property
    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT).is_file()

    def check_free(self, overwrite: bool) -> None:
        """Refuse a place where training would destroy something."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. --out names the folder for the run.")
        if (self.path / MARKER).exists():
            raise InputError(f"{self.path} is a cache. --out names a folder of its own for the run.")
        advice = "Choose another --out, or replace it with --overwrite."
        if self.finished and not overwrite:
            raise InputError(f"{self.path} holds a finished run. {advice}")
        taken = [name for name in _RESULTS if (self.path / name).exists()]
        if taken and not (overwrite or self.has_checkpoint):
            raise InputError(f"{self.path} already holds {taken[0]}. {advice}")

    @contextmanager
    def claimed(self, overwrite: bool) -> Iterator[None]:
        """Make the folder, and keep other trainings out of it."""
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            handle = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"another training is writing to {self.path}. Choose another --out."
                ) from None
            except OSError:
                pass  # some network file systems have no locks
            self.check_free(overwrite)
            if not os.access(self.path, os.W_OK):
                raise InputError(f"cannot write to {self.path}: permission denied.")
            for temporary in self.path.glob(f".????????-*-*{TEMPORARY_SUFFIX}"):
                if is_abandoned(temporary):
                    temporary.unlink(missing_ok=True)
            yield
        finally:
            os.close(handle)

    def write_checkpoint(
        self, description: Description, history: Sequence[Epoch], state: Mapping[str, "Tensor"]
    ) -> None:
        about = description.to_json() | {
            "words": description.vocabulary.words,
            "history": [dataclasses.asdict(epoch) for epoch in history],
        }
        self._write_tensors(CHECKPOINT, state, {"vidcap": json.dumps(about)})

    def read_checkpoint(self, prefix: str = "") -> tuple[Description, list[Epoch], dict[str, "Tensor"]]:
        """With the tensors whose names start with `prefix`."""
        with self._reading(CHECKPOINT) as path:
            tensors, metadata = _read_tensors(path, prefix)
            about = self._of_known_format(json.loads(metadata["vidcap"]))
            history = [Epoch(**each) for each in about["history"]]
            return Description.from_json(about, about["words"]), history, tensors

    def finish(
        self, description: Description, weights: Mapping[str, "Tensor"], results: Mapping[str, Any]
    ) -> None:
        """Write the run, with `results` by file name. Until it is whole, the checkpoint stands for it."""
        with self._writing():
            for name in (DESCRIPTION, REPORT):
                (self.path / name).unlink(missing_ok=True)
            self._write_tensors(WEIGHTS, weights, None)
            about = description.to_json() | {"weights_sha256": _sha256(self.path / WEIGHTS)}
            for name, value in {
                **results,
                VOCABULARY: description.vocabulary.words,
                DESCRIPTION: about,
            }.items():
                write_atomically(self.path / name, f"{json.dumps(value, indent=1)}\n".encode())
            (self.path / CHECKPOINT).unlink(missing_ok=True)

    def read(self) -> tuple[Description, dict[str, "Tensor"]]:
        """The finished run; or of an unfinished one, the best epoch so far."""
        if not self.finished:
            if self.has_checkpoint:
                description, _, weights = self.read_checkpoint("best/")
                return description, weights
            what = "is a cache, not a run" if (self.path / MARKER).exists() else f"has no {DESCRIPTION}"
            what = what if self.path.is_dir() else "is not a folder"
            raise InputError(f"{self.path} {what}. Name first the folder that vidcap-train wrote.")
        with self._reading(DESCRIPTION) as path:
            about = self._of_known_format(json.loads(path.read_bytes()))
        with self._reading(VOCABULARY) as path:
            words = list(json.loads(path.read_bytes()))
        with self._reading(DESCRIPTION):
            description, expected = Description.from_json(about, words), about["weights_sha256"]
        with self._reading(WEIGHTS) as path:
            if _sha256(path) != expected:
                raise ValueError(f"its hash is not the one in {DESCRIPTION}")
            return description, _read_tensors(path, "")[0]

    def read_split(self) -> dict[str, list[str]]:
        with self._reading(SPLIT) as path:
            return {name: list(ids) for name, ids in json.loads(path.read_bytes()).items()}

    def read_metrics(self) -> dict[str, Any]:
        with self._reading(METRICS) as path:
            metrics = json.loads(path.read_bytes())
            scores = {
                split: {key: float(each) for key, each in metrics[split].items()} for split in PREDICTIONS
            }
            return scores | {"epochs": [Epoch(**each) for each in metrics["epochs"]]}

    def read_predictions(self, split: str) -> dict[str, str]:
        with self._reading(PREDICTIONS[split]) as path:
            return {each["image_id"]: each["caption"] for each in json.loads(path.read_bytes())}

    def count_parameters(self) -> int:
        """But for the features' statistics."""
        with self._reading(WEIGHTS) as path, safe_open(path, "np") as file:
            names = [name for name in file.keys() if not name.startswith("standardize.")]  # noqa: SIM118
            return sum(math.prod(file.get_slice(name).get_shape()) for name in names)

    def _of_known_format(self, about: dict[str, Any]) -> dict[str, Any]:
        if about["format"] != FORMAT:
            raise _OtherFormatError(
                f"{self.path} has format {about['format']}, and this vidcap reads {FORMAT}. Upgrade vidcap."
            )
        return about

    def _write_tensors(
        self, name: str, tensors: Mapping[str, "Tensor"], metadata: dict[str, str] | None
    ) -> None:
        from safetensors.torch import save_file

        with self._writing(), atomic_path(self.path / name) as temporary:
            # safetensors makes its files private, which would keep a colleague from using the run.
            temporary.touch()
            mode = temporary.stat().st_mode
            save_file({key: each.contiguous() for key, each in tensors.items()}, temporary, metadata)
            with suppress(OSError):
                temporary.chmod(mode)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError) as error:
            kept = " The last checkpoint is kept, and the same command continues." * self.has_checkpoint
            cause = getattr(error, "strerror", None) or error
            raise VidcapError(f"cannot write to {self.path}: {cause}.{kept}") from error

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        path = self.path / name
        advice = "Train again with --overwrite." if name == CHECKPOINT else "Copy the whole run folder again."
        try:
            yield path
        except _OtherFormatError:
            raise
        except FileNotFoundError:
            raise InputError(f"{path} is missing. {advice}") from None
        except (ValueError, KeyError, TypeError, AttributeError, SafetensorError, InputError) as error:
            cause = f"no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise InputError(f"{path} cannot be used ({cause}). {advice}") from error


class _OtherFormatError(InputError):
    """Not damage, so it gets no advice on that."""


def _read_tensors(path: Path, prefix: str) -> tuple[dict[str, "Tensor"], dict[str, str]]:
    with safe_open(path, "pt") as file:
        names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
        # A copy, because a mapped file would hold its disk space after it has been replaced.
        return {name.removeprefix(prefix): file.get_tensor(name).clone() for name in names}, file.metadata()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
