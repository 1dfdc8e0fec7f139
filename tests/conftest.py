import os
import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Keeps notes about the tests' weight files out of the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VIDCAP_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def data():
    """The real clips and captions, which are not ours to publish."""
    folder = Path(os.environ.get("VIDCAP_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set VIDCAP_DATA")
    return folder


@pytest.fixture(scope="session")
def accept_dir():
    """Where long checks keep the caches that they share. Delete it to start from nothing."""
    folder = ROOT / ".accept"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture
def case(tmp_path, monkeypatch):
    """Enters a copy of a folder of `tests/cases`."""
    return lambda name: monkeypatch.chdir(shutil.copytree(ROOT / "tests/cases" / name, tmp_path / "case"))


@pytest.fixture
def tiny_published(tmp_path, monkeypatch):
    """The name smolvlm2 finds a tiny model, whose rows are as wide as those of a `job`'s stand-in."""
    from support.smolvlm import tiny_smolvlm
    from vidcap.extractors.backbones import finding, table

    spec, folder, real = (
        table.BACKBONES["smolvlm2"],
        tiny_smolvlm(tmp_path / "tiny", width=48),
        finding.on_disk,
    )
    unpinned = replace(spec.source, sha256="")
    monkeypatch.setitem(table.BACKBONES, "smolvlm2", replace(spec, source=unpinned))
    monkeypatch.setattr(finding, "on_disk", lambda source: folder if source == unpinned else real(source))


@pytest.fixture
def job(tmp_path, monkeypatch):
    from support.jobs import Job

    job = Job(tmp_path, monkeypatch)
    yield job
    job.close()


@pytest.fixture
def on_gpu():
    """A context in which "cuda:0" can be used: the real one, or else a pretended one."""
    import torch

    from support.pretend_gpu import pretend_gpu

    return nullcontext if torch.cuda.is_available() else pretend_gpu


@pytest.fixture(scope="session")
def int8():
    from vidcap.artifacts import InputError
    from vidcap.extractors.backbones.loading import choose_precision
    from vidcap.extractors.backbones.table import BACKBONES

    try:  # not importorskip: importing OpenVINO directly would send its telemetry
        choose_precision(BACKBONES["resnet18"], "int8", "cpu")
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)
