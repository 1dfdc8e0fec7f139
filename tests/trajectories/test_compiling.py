import errno
import os
import runpy
import subprocess
import sys

import numba
import pytest
from numba.core import caching

import vidcap.trajectories.compiling  # noqa: F401  (`load` hides the package while it runs)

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


def test_numbas_own_cache_serves_if_its_private_names_change(load, monkeypatch):
    monkeypatch.setattr(caching.FunctionCache, "flush", property())  # which cannot be read
    first, second = load(), load()
    assert (first(2), second(2), second.stats.cache_hits.total()) == (4, 4, 1)


KERNEL = """
import numpy as np
from vidcap.trajectories.blocks import compiled, largest, read_1x16, read_8x8, roots, total

@compiled
def kernel(image, top, left):
    return total(roots(read_8x8(image, top, left))), largest(read_1x16(image, top, left))

image = np.random.default_rng(0).random((12, 20), np.float32)
print([kernel(image, top, left) for top in (-3, 2, 50) for left in (-1, 3, 50)])
print(kernel.stats.cache_hits.total())
"""
TRACKING = """
import numpy as np
from vidcap.trajectories import cluster, track

noise = np.random.default_rng(0).integers(0, 256, (2, 30, 40, 3), np.uint8).repeat(4, 1).repeat(4, 2)
frames = [np.vstack([np.roll(noise[0], 2 * n, 1), np.roll(noise[1], -n, 1)]) for n in range(20)]
tracks = track(frames)
print(tracks.points.tolist(), cluster(tracks).tolist())
print(len(tracks.points))
"""
# Numba loads its own modules first, and so goes on working, as it would in a release that changed them.
_LOADED = "import numba, numpy; numba.njit(lambda a: a.copy())(numpy.ones(1)); "
GONE = _LOADED + "import sys; sys.modules['numba.core.datamodel.models'] = object()"
CHANGED = _LOADED + "numba.core.cgutils = object()"


def run(script, folder, fault="", **environment):
    """The lines printed, and how many warnings there were."""
    if not (path := folder / "script.py").exists():
        path.write_text(script)
    command = [sys.executable, "-c", f"{fault}\nimport sys; sys.path.append({str(folder)!r}); import script"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return *done.stdout.splitlines(), done.stderr.count("UserWarning: Trajectories will be")


def test_plain_blocks_stand_in_for_vectors_and_are_cached_apart(tmp_path):
    results, hits, warnings = zip(
        *(run(KERNEL, tmp_path, fault, NUMBA_CACHE_DIR=str(tmp_path)) for fault in (CHANGED, "", GONE, "")),
        strict=True,
    )
    assert len(set(results)) == 1
    assert (hits, warnings) == (("0", "0", "1", "1"), (1, 0, 1, 0))


@pytest.mark.accept
def test_plain_blocks_give_the_same_tracks_and_clusters(tmp_path):
    results, count, warnings = run(TRACKING, tmp_path)
    assert (int(count) > 100, warnings) == (True, 0)
    assert run(TRACKING, tmp_path, GONE) == (results, count, 1)
