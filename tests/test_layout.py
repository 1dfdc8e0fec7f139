"""The rules that hold the packages apart."""

import ast
import subprocess
import sys
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from vidcap.pipelines.workers.source_version import source_files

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


def our_imports(path):
    """The modules of ours that a file imports, at any depth of it, each as its path's parts."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*package[: len(package) - node.level + 1], *filter(None, (node.module or "").split(".")))
            for alias in node.names:
                is_module = (
                    ROOT.joinpath(*base, alias.name).is_dir()
                    or ROOT.joinpath(*base, f"{alias.name}.py").is_file()
                )
                yield (*base, alias.name) if is_module else base


def test_no_package_has_an_import_cycle():
    """Among its modules, or among its folders taken whole. Imports inside functions count."""
    needs = defaultdict(set)
    for path in (each for name in MAY_IMPORT for each in (ROOT / name).rglob("*.py")):
        own = path.relative_to(ROOT).with_suffix("").parts
        for other in our_imports(path):
            other = (*other, "__init__") if ROOT.joinpath(*other).is_dir() else other
            depth = next(at for at, pair in enumerate(zip(own, other, strict=False), 1) if pair[0] != pair[1])
            needs[own[:depth]].add(other[:depth])
    assert ("pipelines", "runs") in needs["pipelines", "training"]
    TopologicalSorter(needs).prepare()


def test_few_modules_lie_loose_in_pipelines():
    assert len(list((ROOT / "pipelines").glob("*.py"))) <= 8


def test_only_commands_print():
    files = [each for name in MAY_IMPORT for each in (ROOT / name).rglob("*.py")]
    printing = {
        path.relative_to(ROOT)
        for path in files
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Name) and node.id == "print"
    }
    assert {each for each in printing if each.parent.name != "commands"} == {Path("pipelines/console.py")}


def test_the_version_that_workers_compare_covers_all_the_source():
    assert set(source_files()) == {each for name in MAY_IMPORT for each in (ROOT / name).rglob("*.py")}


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
