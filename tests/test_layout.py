"""The rules that hold the packages apart."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
MAY_IMPORT = {
    "artifacts": set(),
    "parsing": {"artifacts"},
    "extractors": {"artifacts"},
    "trajectories": {"artifacts"},
    "captioners": {"artifacts", "parsing"},
    "pipelines": {"artifacts", "parsing", "extractors", "trajectories", "captioners"},
}
HEAVY = {"torch", "numba", "cv2", "spacy", "distributed"}


def imports(path):
    """The top-level names that a file imports; ours as vidcap.NAME."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]
        elif isinstance(node, ast.ImportFrom):
            named = (node.module or node.names[0].name).split(".")
            yield "vidcap." + [*package[: len(package) - node.level + 1], *named][0]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    allowed = {f"vidcap.{name}" for name in (package, *MAY_IMPORT[package])}
    scheduling = set() if package == "pipelines" else {"dask", "distributed", "rich", "argparse"}
    for path in (ROOT / package).rglob("*.py"):
        names = set(imports(path))
        assert {name for name in names if name.startswith("vidcap")} <= allowed, path
        assert not names & scheduling, path


def test_every_package_is_listed_for_the_wheel():
    folders = {path.parent.relative_to(ROOT) for name in MAY_IMPORT for path in (ROOT / name).rglob("*.py")}
    assert {".".join(("vidcap", *folder.parts)) for folder in folders} == set(
        PROJECT["tool"]["setuptools"]["packages"]
    )


def heavy_imports(script):
    script += f"\nimport sys; print(*sorted({HEAVY} & set(sys.modules)), file=sys.stderr, end='')"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr


def test_settings_tables_keys_and_metrics_are_light():
    names = ("*settings.py", "table.py", "keys.py", "metrics/*.py")
    files = [
        path.relative_to(ROOT) for top in MAY_IMPORT for name in names for path in (ROOT / top).rglob(name)
    ]
    modules = [".".join(("vidcap", *file.with_suffix("").parts)) for file in files]
    assert len(modules) > 10
    assert heavy_imports(f"import {', '.join(modules)}") == ""


@pytest.mark.parametrize("entry", PROJECT["project"]["scripts"].values())
def test_help_is_light(entry):
    script = f"import {entry.split(':')[0]} as c\ntry: c.main(['--help'])\nexcept SystemExit: pass"
    assert heavy_imports(script) == ""
