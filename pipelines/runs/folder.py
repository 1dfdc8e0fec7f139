"""The run folder. Nothing in it is pickled, and it names no path that captioning needs."""

import dataclasses
import fcntl
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, deserialize, safe_open

from ...artifacts.cache import MARKER
from ...artifacts.errors import InputError, VidcapError, require
from ...artifacts.files import (
    atomic_path,
    clear_abandoned,
    digest,
    path_sha256,
    tensors_sha256,
    write_atomically,
)
from ...artifacts.own_code import Choice
from ...captioners.models.table import MODELS, model_spec
from ...captioners.training.epochs import Epoch
from ...parsing.tokenizers import Tokenizer
from ..arguments import PathLike
from ..console import warn
from ..dataset.input_spec import InputSpec
from .description import FORMAT, Description, named_again
from .seals import is_as_sealed, sealed
from .weights import WeightFinder

if TYPE_CHECKING:
    from torch import Tensor

    from ...captioners.metrics import Scores

DESCRIPTION = "run.json"  # written last: a run that has it is finished
WEIGHTS, VOCABULARY, CHECKPOINT = "weights.safetensors", "vocabulary.json", "checkpoint.safetensors"
METRICS, SPLIT, REPORT = "metrics.json", "split.json", "report.html"
TENSORBOARD = "tensorboard"
PREDICTIONS = {"val": "predictions-val.json", "test": "predictions-test.json"}
_RESULTS = (WEIGHTS, VOCABULARY, METRICS, SPLIT, REPORT, *PREDICTIONS.values())


class StoredWeights:
    """The content of a safetensors file. `sha256` is `tensors_sha256` of its tensors."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self.sha256 = digest(b"".join(tensor["data"] for _, tensor in sorted(deserialize(content))))

    def tensors(self) -> dict[str, "Tensor"]:
        from safetensors.torch import load

        return dict(sorted(load(self._content).items()))  # which come in no fixed order


class RunFolder:
    """Only the files named above are ever touched, so a log may lie beside them.

    To read a run of a user's own class, `model` must name it. See `named_again` for `if_changed`.
    `weights` finds the pretrained model that a run of `vlm` is built on.
    """

    def __init__(
        self,
        path: PathLike,
        model: Choice | None = None,
        if_changed: str | None = None,
        weights: WeightFinder | None = None,
    ) -> None:
        self.path, self._named, self._if_changed = Path(path), model, if_changed
        self._weights, self._warned_of = weights or WeightFinder(), set[str]()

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
            clear_abandoned(self.path)
            for temporary in filter(Path.is_file, self.path.glob(".tmp??????")):  # safetensors' own
                temporary.unlink(missing_ok=True)
            yield
        finally:
            os.close(handle)

    def write_checkpoint(
        self, description: Description, history: Sequence[Epoch], state: Mapping[str, "Tensor"]
    ) -> None:
        about = description.to_json() | {
            "words": description.tokenizer.to_json(),
            "history": [dataclasses.asdict(epoch) for epoch in history],
            "tensors_sha256": _state_sha256(state),
        }
        self._write_tensors(CHECKPOINT, state, {"vidcap": json.dumps(sealed(about))})

    def read_checkpoint(self, prefix: str = "") -> tuple[Description, list[Epoch], dict[str, "Tensor"]]:
        """With the tensors whose names start with `prefix`."""
        with self._reading(CHECKPOINT) as path:
            state, metadata = _read_tensors(path)
            about = json.loads(metadata["vidcap"])
            if not is_as_sealed(about) or about.get("tensors_sha256", own := _state_sha256(state)) != own:
                raise ValueError("its checksum differs")
        tensors = {name.removeprefix(prefix): each for name, each in state.items() if name.startswith(prefix)}
        model, tokenizer = self._model(about, CHECKPOINT)
        with self._reading(CHECKPOINT):
            history = [Epoch(**each) for each in about["history"]]
            return Description.from_json(about, model, tokenizer.from_json(about["words"])), history, tensors

    def finish(
        self,
        description: Description,
        weights: Mapping[str, "Tensor"],
        metrics: Mapping[str, Any],
        split: Mapping[str, list[str]],
        predictions: Mapping[str, Mapping[str, str]],
    ) -> None:
        """Write the run; `predictions` are by split. Until it is whole, the checkpoint stands for it."""
        results: dict[str, Any] = {
            PREDICTIONS[name]: coco_results(captions) for name, captions in predictions.items()
        }
        results |= {SPLIT: split, VOCABULARY: description.tokenizer.to_json()}
        with self._writing():
            for name in (DESCRIPTION, REPORT):
                (self.path / name).unlink(missing_ok=True)
            self._write_tensors(WEIGHTS, weights, None)
            about = description.to_json() | {"weights_sha256": path_sha256(self.path / WEIGHTS)}
            about["files_sha256"] = {name: _json_sha256(value) for name, value in results.items()}
            for name, value in (*results.items(), (METRICS, sealed(metrics)), (DESCRIPTION, sealed(about))):
                self._write_json(name, value)
            (self.path / CHECKPOINT).unlink(missing_ok=True)

    def add_score(self, split: str, scores: "Scores") -> None:
        """Complete a split's scores with those that it was first scored without."""
        metrics = self._read_json(METRICS)
        metrics[split], metrics["signatures"][split] = scores.corpus, scores.signature
        with self._writing():
            self._write_json(METRICS, sealed(metrics))

    def _write_json(self, name: str, value: Any) -> None:
        write_atomically(self.path / name, f"{json.dumps(value, indent=1)}\n".encode())

    def _read_json(self, name: str) -> Any:
        """The two files that people edit get a warning if they have changed, and the others are refused."""
        is_sealed = name in (DESCRIPTION, METRICS)
        about = self._read_json(DESCRIPTION) if self.finished and not is_sealed else {}
        with self._reading(name) as path:
            value = json.loads(path.read_bytes())
            if is_sealed and not is_as_sealed(value):
                if name not in self._warned_of:
                    warn(f"warning: {path} has been edited or damaged since training, and is used as it is.")
                self._warned_of.add(name)
            elif about.get("files_sha256", {}).get(name, own := _json_sha256(value)) != own:
                raise ValueError(f"its hash is not the one in {DESCRIPTION}")
            return value

    def read(self) -> tuple[Description, dict[str, "Tensor"]]:
        """The finished run; or of an unfinished one, the best epoch so far."""
        description, weights = self.read_stored()
        return description, weights.tensors()

    def read_stored(self) -> tuple[Description, StoredWeights]:
        """As `read`, but a finished run needs no torch, whose import takes seconds."""
        if not self.finished:
            if self.has_checkpoint:
                from safetensors.torch import save

                description, _, weights = self.read_checkpoint("best/")
                return description, StoredWeights(save(weights))
            what = "is a cache, not a run" if (self.path / MARKER).exists() else f"has no {DESCRIPTION}"
            what = what if self.path.is_dir() else "is not a folder"
            raise InputError(f"{self.path} {what}. Name first the folder that vidcap-train wrote.")
        about = self._read_json(DESCRIPTION)
        model, tokenizer = self._model(about, DESCRIPTION)
        vocabulary = self._read_json(VOCABULARY)
        with self._reading(DESCRIPTION):
            description = Description.from_json(about, model, tokenizer.from_json(vocabulary))
            expected = about["weights_sha256"]
        with self._reading(WEIGHTS) as path:
            if digest(content := path.read_bytes()) != expected:
                raise ValueError(f"its hash is not the one in {DESCRIPTION}")
            return description, StoredWeights(content)

    def read_inputs(self) -> tuple[InputSpec, bool]:
        """How its inputs were made, and whether its model needs transitions. No model is loaded."""
        require(self.finished, f"{self.path} is neither a cache nor a finished run.")
        about = self._read_json(DESCRIPTION)
        with self._reading(DESCRIPTION):
            model = MODELS.get(about["model"])
            return InputSpec.from_json(about["recipe"]), bool(model and model.transitions)

    def read_split(self) -> dict[str, list[str]]:
        split = self._read_json(SPLIT)
        with self._reading(SPLIT):
            return {name: list(map(str, ids)) for name, ids in split.items()}

    def read_metrics(self) -> dict[str, Any]:
        metrics = self._read_json(METRICS)
        with self._reading(METRICS):
            scores = {
                split: {key: float(each) for key, each in metrics[split].items()} for split in PREDICTIONS
            }
            return scores | {"epochs": [Epoch(**each) for each in metrics["epochs"]]}

    def read_predictions(self, split: str) -> dict[str, str]:
        results = self._read_json(PREDICTIONS[split])
        with self._reading(PREDICTIONS[split]):
            return {each["image_id"]: each["caption"] for each in results}

    def count_parameters(self) -> int:
        """Count the model's saved weights, without the feature mean and scale."""
        with self._reading(WEIGHTS) as path, safe_open(path, "np") as file:
            names = [name for name in file.keys() if not name.startswith("standardize.")]  # noqa: SIM118
            return sum(math.prod(file.get_slice(name).get_shape()) for name in names)

    def _model(self, about: Any, file: str) -> tuple[Choice, type[Tokenizer]]:
        """What is refused here is not damage, and gets no advice on that."""
        with self._reading(file):
            version = about["format"]
            name, code = (str(about["model"]), about.get("code")) if version == FORMAT else ("", None)
        require(
            version == FORMAT,
            f"{self.path} has format {version}, and this vidcap reads {FORMAT}. Upgrade vidcap.",
        )
        model = name if code is None else named_again(name, code, [self._named], "--model", self._if_changed)
        with self._reading(file):
            features = InputSpec.from_json(about["recipe"]).features
            by_character = bool(about["settings"]["train"].get("by_character"))
        return model, self._weights.tokenizer(model_spec(model), features, by_character)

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
        except FileNotFoundError:
            raise InputError(f"{path} is missing. {advice}") from None
        except (
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            RecursionError,
            SafetensorError,
            InputError,
        ) as error:
            cause = f"no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise InputError(f"{path} cannot be used ({cause}). {advice}") from error


def _json_sha256(value: Any) -> str:
    """Of the value and not the bytes, which a copy may give other line ends."""
    return digest(json.dumps(value).encode())


def _state_sha256(state: Mapping[str, "Tensor"]) -> str:
    return _json_sha256(
        [sorted((name, each.shape, str(each.dtype)) for name, each in state.items()), tensors_sha256(state)]
    )


def _read_tensors(path: Path) -> tuple[dict[str, "Tensor"], dict[str, str]]:
    with safe_open(path, "pt") as file:
        # A copy, because a mapped file would hold its disk space after it has been replaced.
        return {name: file.get_tensor(name).clone() for name in list(file.keys())}, file.metadata()


def coco_results(captions: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"image_id": video_id, "caption": text} for video_id, text in captions.items()]
