"""METEOR 1.5 (Denkowski and Lavie, 2014), from its authors' Java program, which pycocoevalcap ships."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

# The program writes numbers in the user's locale and then cannot read them, and lower-cases by it too.
_JAVA_OPTIONS = (
    *("-Duser.language=en", "-Duser.country=US", "-Duser.language.format=en", "-Duser.country.format=US"),
    *("-Dfile.encoding=UTF-8", "-Xmx2G", "-XX:+UseSerialGC", "-XX:-UsePerfData"),
)


class MeteorUnavailable(Exception):
    """Why METEOR cannot be computed here."""


def _command() -> list[str]:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java") or (home and shutil.which("java", path=Path(home) / "bin"))
    if not java:
        raise MeteorUnavailable("it needs Java, and there is no `java` on the PATH")
    package = find_spec("pycocoevalcap")
    for folder in (package and package.submodule_search_locations) or ():
        if (jar := Path(folder) / "meteor" / "meteor-1.5.jar").is_file():
            return [java, *_JAVA_OPTIONS, "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"]
    raise MeteorUnavailable("it needs the pycocoevalcap package, which holds the program")


def meteor(
    predictions: Sequence[Sequence[str]], references: Sequence[Sequence[Sequence[str]]]
) -> tuple[float, list[float]]:
    """The corpus's score, which comes from summed statistics, and each video's."""
    # Java takes options from these too, and `_JAVA_OPTIONS` even overrides the command line.
    environment = dict(os.environ)
    if "_JAVA_OPTIONS" in environment:
        environment["_JAVA_OPTIONS"] += " " + " ".join(_JAVA_OPTIONS[:5])
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                _command(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=environment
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
    requests: IO[bytes],
    answers: IO[bytes],
    predictions: Sequence[Sequence[str]],
    references: Sequence[Sequence[Sequence[str]]],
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
