import errno
import runpy

import numba
import pytest
from numba.core import caching

SOURCE = "from vidcap.trajectories.compiling import compiled\n@compiled\ndef twice(x):\n    return 2 * x\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Defines the function afresh, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "kernel.py").write_text(SOURCE)
    return lambda: runpy.run_path(str(tmp_path / "kernel.py"), run_name="vidcap.trajectories")["twice"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_compiled_code_is_reused_and_replaced_when_damaged(load, tmp_path, suffix):
    def cache_hits():
        twice = load()
        assert twice(2) == 4
        return twice.stats.cache_hits.total()

    assert [cache_hits(), cache_hits()] == [0, 1]
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    assert [cache_hits(), cache_hits()] == [0, 1]


@pytest.mark.parametrize("module, name", [(caching.tempfile, "TemporaryFile"), (caching.os, "replace")])
def test_a_cache_that_cannot_be_written_is_done_without(load, tmp_path, monkeypatch, module, name):
    def refuse(*arguments, **keywords):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(module, name, refuse)
    assert load()(2) == 4
    assert not list(tmp_path.rglob("*.nbi"))
