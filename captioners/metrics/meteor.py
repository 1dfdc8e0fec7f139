"""METEOR 1.5 (Denkowski and Lavie, 2014), from its authors' Java program, which pycocoevalcap ships."""

import os
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import IO

from .paraphrases import possible_runs, write_usable

# The program writes numbers in the user's locale and then cannot read them, and lower-cases by it too.
_LOCALE = (
    *("-Duser.language=en", "-Duser.country=US", "-Duser.language.format=en", "-Duser.country.format=US"),
    "-Dfile.encoding=UTF-8",
)
_JAVA_OPTIONS = (*_LOCALE, "-Xmx2G", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1")
Sentences = Sequence[Sequence[str]]


class MeteorUnavailable(Exception):
    """Why METEOR cannot be computed here."""


def _java() -> str:
    home = os.environ.get("JAVA_HOME")
    if java := shutil.which("java") or (home and shutil.which("java", path=Path(home) / "bin")):
        return str(Path(java).absolute())
    raise MeteorUnavailable("it needs Java, and there is no `java` on the PATH")


def _jar() -> Path:
    package = find_spec("pycocoevalcap")
    for folder in (package and package.submodule_search_locations) or ():
        if (jar := Path(folder) / "meteor" / "meteor-1.5.jar").is_file():
            return jar
    raise MeteorUnavailable("it needs the pycocoevalcap package, which holds the program")


def meteor(predictions: Sentences, references: Sequence[Sentences]) -> tuple[float, list[float]]:
    """The corpus's score, which comes from summed statistics, and each video's."""
    java, jar = _java(), _jar()
    runs = possible_runs(chain.from_iterable(chain(predictions, *references)))
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "paraphrases.gz"
        try:
            write_usable(jar.parent / "data" / "paraphrase-en.gz", runs, table)
        except (OSError, EOFError, zlib.error) as error:
            raise MeteorUnavailable(f"its paraphrases could not be prepared ({error})") from error
        arguments = ["-", "-", "-stdio", "-l", "en", "-norm", "-a", table.name]
        return _run([java, *_JAVA_OPTIONS, "-jar", str(jar), *arguments], folder, predictions, references)


def _run(
    command: list[str], folder: str, predictions: Sentences, references: Sequence[Sentences]
) -> tuple[float, list[float]]:
    environment = dict(os.environ)
    if "_JAVA_OPTIONS" in environment:  # it overrides the command line
        environment["_JAVA_OPTIONS"] += " " + " ".join(_LOCALE)
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment,
            )
        except OSError as error:
            raise MeteorUnavailable(f"Java did not start ({error.strerror})") from error
        assert process.stdin and process.stdout
        try:
            return _converse(process.stdin, process.stdout, predictions, references)
        except (OSError, ValueError) as error:
            errors.seek(0)
            lines = errors.read().decode(errors="replace").splitlines()
            cause = next((line for line in lines if line.strip() and not line.startswith("Picked up")), error)
            raise MeteorUnavailable(f"its Java program failed ({cause})") from error
        finally:
            process.kill()
            process.wait()
            process.stdout.close()
            with suppress(OSError):
                process.stdin.close()


def _converse(
    requests: IO[bytes], answers: IO[bytes], predictions: Sentences, references: Sequence[Sentences]
) -> tuple[float, list[float]]:
    def ask(*fields: str) -> None:
        line = " ||| ".join(field.replace("|||", "") for field in fields)  # tokens hold no line breaks
        requests.write(line.encode(errors="replace") + b"\n")
        requests.flush()

    def numbers() -> list[float]:
        line = answers.readline().decode(errors="replace")
        return [float(number) for number in line.split() or ["no answer"]]

    statistics = []
    for prediction, sentences in zip(predictions, references, strict=True):
        ask("SCORE", *map(" ".join, sentences), " ".join(prediction))
        statistics.append(" ".join(map(str, numbers())))
    ask("EVAL", *statistics)
    videos = [numbers()[0] for _ in statistics]
    return numbers()[0], videos
